"""The paper's scores for a pooled readout: how steady the classes of the top neurons are."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces, TraceSpec
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence
from lava_reject.scores.linear import weighted_sums
from lava_reject.scores.ngopt import fit_filter
from lava_reject.storage.schemas import stored


@dataclass(frozen=True)
class Changes:
    """The matrix B (Eq. 10): whether the class at rank n changed in each of the last steps m."""

    window: int

    @classmethod
    def within(cls, spec: TraceSpec, window: int) -> "Changes":
        return cls(min(window, spec.steps - 1, spec.ranks))

    def __call__(self, traces: Traces) -> Array:
        classes = traces.top_classes[:, -self.window - 1 :, : self.window]
        return (classes[:, 1:] != classes[:, :-1]).view(np.uint8)


class _RankScore(Score):
    @classmethod
    def why_unsupported(cls, spec: TraceSpec) -> str | None:
        if not spec.ranks:
            return "it needs a pooled readout, with several neurons for each class"
        return "it needs at least two steps" if spec.steps < 2 else None

    @property
    def uses_ranks(self) -> bool:
        return True


Rule = TypeVar("Rule", bound="Square")


@stored("Square")
@dataclass(frozen=True)
class Square(_RankScore):
    """The largest N for which the top N ranks kept their class over the last N steps (Eq. 7)."""

    window: int
    learns = False

    def __post_init__(self) -> None:
        if not 0 < self.window < 2**8:
            raise ValueError("its window is out of range")

    @classmethod
    def fit(cls: type[Rule], evidence: Evidence, settings: Settings) -> Rule:
        return cls(Changes.within(evidence.spec, settings.window).window)

    def confidence(self, evidence: Evidence) -> Array:
        age, rank = np.ogrid[self.window - 1 : -1 : -1, : self.window]
        allowed = self._largest_without(age, rank).clip(max=self.window).astype(np.uint8)
        changes = evidence[Changes(self.window)]
        return np.where(changes, allowed, np.uint8(self.window)).min(axis=(1, 2)).astype(float)

    @staticmethod
    def _largest_without(age: Array, rank: Array) -> Array:
        """The largest N whose shape leaves out a change this many steps back, at this rank."""
        return np.maximum(age, rank)


@stored("Triangle")
@dataclass(frozen=True)
class Triangle(Square):
    """As `Square`, but only the lower triangle counts: later steps watch more ranks (Eq. 8)."""

    @staticmethod
    def _largest_without(age: Array, rank: Array) -> Array:
        return age + rank


@stored("RankFilter")
@dataclass(frozen=True, eq=False)
class RankFilter(_RankScore):
    """Minus the sum of the filter F over the changes (Eq. 11-15)."""

    filter: Array  # (steps, ranks)
    optimiser: str
    learns = searches = True
    simple = False

    def __post_init__(self) -> None:
        if self.filter.ndim != 2:
            raise ValueError("its filter is no matrix")

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "RankFilter":
        changes = evidence[Changes.within(evidence.spec, settings.window)]
        weights, optimiser = fit_filter(
            changes.reshape(len(changes), -1), evidence, settings, np.negative
        )
        return cls(-weights.reshape(changes.shape[1:]), optimiser)

    def confidence(self, evidence: Evidence) -> Array:
        changes = evidence[Changes(len(self.filter))]
        return weighted_sums(changes.reshape(len(changes), -1), -self.filter.ravel())


@stored("MonotoneRankFilter")
@dataclass(frozen=True, eq=False)
class MonotoneRankFilter(RankFilter):
    """F[m, n] = w[L - 1 + m - n] with w rising, so later steps and higher ranks weigh more."""

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "MonotoneRankFilter":
        changes = evidence[Changes.within(evidence.spec, settings.window)]
        size = changes.shape[1]
        diagonals = [changes.trace(offset, 1, 2, np.uint8) for offset in range(size - 1, -size, -1)]
        weights, optimiser = fit_filter(np.column_stack(diagonals), evidence, settings, _falling)
        step, rank = np.ogrid[:size, :size]
        return cls(-weights[size - 1 + step - rank], optimiser)


def _falling(point: Array) -> Array:
    """Minus the running sums of positive steps, so that no point can break the order."""
    return -np.exp(point.clip(-12, 12)).cumsum()

"""The risk-coverage curve and its areas. No figure depends on the order of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array, check_each
from lava_reject.errors import InputError

STRIPS = 20


@dataclass(frozen=True, eq=False)
class RiskCoverage:
    """One point for each distinct confidence, from the highest down.

    A threshold takes a group of tied rows whole. Between points, the risk is the one expected
    when ties are broken at random, so each row carries its group's mean error.

    Attributes:
        thresholds, coverage, risk: The points, each shaped (distinct confidences,).
        aurc, excess_aurc, augrc, rc_area: Areas under the curve. Lower is better.

    Example:
        >>> curve = RiskCoverage.of(confidence=[4, 3, 2, 1], wrong=[0, 0, 0, 1])
        >>> curve.coverage_at(0.1)
        0.75
        >>> curve
        RiskCoverage: 4 samples, 25.00% wrong, AURC 0.0625
    """

    ascending: Array  # Every row's confidence, sorted.
    mistakes: Array  # Those of the wrong rows, sorted.

    @classmethod
    def of(cls, confidence: ArrayLike, wrong: ArrayLike) -> "RiskCoverage":
        """The curve of some rows.

        Args:
            confidence: Shaped (samples,). Higher is more sure.
            wrong: In the same shape: 1 or True for an error.
        """
        scores, marks = np.asarray(confidence, np.float64), np.asarray(wrong)
        if scores.ndim != 1 or scores.shape != marks.shape or not len(scores):
            raise InputError(
                "confidence and wrong must be two lists of one length, not empty; "
                f"got shapes {scores.shape} and {marks.shape}."
            )
        check_each("confidence", scores, ~np.isnan(scores), "a number")
        check_each("wrong", marks, (marks == 0) | (marks == 1), "0 or 1")
        return cls(np.sort(scores), np.sort(scores[marks != 0]))

    def __repr__(self) -> str:
        wrong = len(self.mistakes) / self.samples
        return f"RiskCoverage: {self.samples:,} samples, {wrong:.2%} wrong, AURC {self.aurc:.4g}"

    @property
    def samples(self) -> int:
        return len(self.ascending)

    @cached_property
    def thresholds(self) -> Array:
        return np.unique(self.ascending)[::-1]

    @property
    def coverage(self) -> Array:
        return self.counts(self.thresholds)[0] / self.samples

    @property
    def risk(self) -> Array:
        accepted, errors = self.counts(self.thresholds)
        return errors / accepted

    def counts(
        self, thresholds: Array, side: Literal["left", "right"] = "left"
    ) -> tuple[Array, Array]:
        """How many rows reach each threshold (or exceed it: `right`), and how many are wrong."""
        accepted = self.samples - self.ascending.searchsorted(thresholds, side)
        return accepted, len(self.mistakes) - self.mistakes.searchsorted(thresholds, side)

    def errors_at(self, kept: Array) -> Array:
        """The expected errors among the `kept` most confident rows."""
        last = self.ascending[-np.maximum(kept, 1)]
        (above, sure), (reached, most) = self.counts(last, "right"), self.counts(last)
        return sure + (most - sure) * (kept - above) / (reached - above)

    def risk_at(self, kept: Array) -> Array:
        """The expected risk among the `kept` most confident rows; zero where none is kept."""
        return self.errors_at(kept) / np.maximum(kept, 1)

    @cached_property
    def aurc(self) -> float:
        """The mean risk over 1 to n accepted rows."""
        return float(mean_risk(*self.counts(self.thresholds)))

    @property
    def excess_aurc(self) -> float:
        """AURC less that of a ranking that puts every error last."""
        late = np.arange(1, len(self.mistakes) + 1)
        return self.aurc - float((late / (self.samples - len(late) + late)).sum()) / self.samples

    @property
    def augrc(self) -> float:
        """The trapezoid area under (accepted errors / n) against coverage, from the origin."""
        errors = self.errors_at(np.arange(1, self.samples + 1))
        return float(errors.sum() - errors[-1] / 2) / self.samples**2

    @property
    def rc_area(self) -> float:
        """Yumoto and Hagiwara's Eq. 14: 20 strips from the origin, each at its larger risk."""
        risks = self.risk_at(np.arange(1, STRIPS + 1) * self.samples // STRIPS)
        return float(risks[0] + np.maximum(risks[1:], risks[:-1]).sum()) / STRIPS

    def coverage_at(self, risk: float) -> float:
        """The largest coverage whose risk on these rows is at most `risk`."""
        return float(self.coverage[self.risk <= risk].max(initial=0.0))


def mean_risk(accepted: Array, errors: Array) -> Array:
    """AURC from running counts at the end of each tie group, along the last axis.

    Within a group the errors grow in a straight line, so its risks sum to harmonic numbers.
    """
    sizes, gained = np.diff(accepted, prepend=0), np.diff(errors, prepend=0)
    harmonic = np.r_[0, (1 / np.arange(1, accepted.max() + 1)).cumsum()]
    offsets = errors - gained * accepted / np.maximum(sizes, 1)
    sums = gained + offsets * (harmonic[accepted] - harmonic[accepted - sizes])
    return sums.sum(axis=-1) / np.maximum(accepted[..., -1], 1)

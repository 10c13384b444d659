"""The sequence of rules that a certificate chooses from: thresholds at the last step."""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.policy import Policy
from lava_reject.scores import Evidence

ANSWER_ALL = float(np.finfo(np.float64).min)  # Only silent rows rank lower.


class Rules(Protocol):
    """Rules from strict to lenient, fixed by rows that will not certify them."""

    planned_for_one_risk: ClassVar[bool]

    def counts(self, evidence: Evidence) -> tuple[Array, Array]:
        """How many of these rows each rule answers, and how many of those wrongly."""

    @property
    def name(self) -> str:
        """The score's."""


@dataclass(frozen=True, eq=False)
class Thresholds:
    base: Policy
    thresholds: Array
    planned_for_one_risk: ClassVar[bool] = False

    @classmethod
    def plan(cls, base: Policy, evidence: Evidence, most: int = 1000) -> "Thresholds":
        """Thresholds at evenly spaced ranks of these rows."""
        return cls(base, spaced(base.score.ranking(evidence), most))

    @property
    def name(self) -> str:
        return self.base.name

    def counts(self, evidence: Evidence) -> tuple[Array, Array]:
        return self.base.score.curve(evidence).counts(self.thresholds)

    def policy(self, rule: int) -> Policy:
        return replace(self.base, threshold=float(self.thresholds[rule]))


def spaced(ranking: Array, most: int) -> Array:
    """Falling thresholds at evenly spaced ranks, down to one that answers all."""
    chosen = np.sort(ranking)[np.linspace(0, len(ranking) - 1, min(most, len(ranking))).astype(int)]
    return np.unique(np.r_[chosen.clip(min=ANSWER_ALL), ANSWER_ALL])[::-1]


def threshold_for(base: Policy, evidence: Evidence, coverage: float) -> Policy:
    """The strictest threshold that answers at least `coverage` of these rows, bar silent ones."""
    ranking = np.sort(base.score.ranking(evidence))
    kept = int(np.ceil(coverage * len(ranking) - 1e-9))
    threshold = ANSWER_ALL if coverage == 1 else max(float(ranking[-max(kept, 1)]), ANSWER_ALL)
    return replace(base, threshold=threshold)

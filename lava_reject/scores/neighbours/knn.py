"""Scores from the nearest reference samples alone."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence
from lava_reject.scores.neighbours.reference import (
    COLUMNS,
    HOMOGENEOUS,
    RATIO,
    VOTE,
    FittingEvidence,
    Reference,
)
from lava_reject.storage.schemas import stored


@stored("Knn")
@dataclass(frozen=True)
class Knn(Score):
    """The distance ratio or the weighted vote, whichever ranks the fitting rows better.

    With `homogeneity` W it is the rule of Tsvi Lev's talk: 1 where the W nearest all carry the
    predicted class, and otherwise 0.
    """

    reference: Reference
    rule: str
    homogeneity: int | None = None
    learns = last_step_only = True
    simple = False

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Knn":
        assert isinstance(evidence, FittingEvidence)
        reference = evidence.reference()
        if settings.homogeneity:
            return cls(reference, COLUMNS[HOMOGENEOUS], settings.homogeneity)
        candidates = [cls(reference, COLUMNS[column]) for column in (RATIO, VOTE)]
        return min(candidates, key=lambda score: score.curve(evidence).aurc)

    def confidence(self, evidence: Evidence) -> Array:
        column = evidence[self.reference][:, COLUMNS.index(self.rule)]
        return (column >= self.homogeneity).astype(np.float64) if self.homogeneity else column

    @property
    def uses_features(self) -> bool:
        return self.reference.reads_features

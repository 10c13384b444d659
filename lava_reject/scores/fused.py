"""One regularised fit over trajectory, rank and neighbour evidence."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, predicted, silent
from lava_reject.scores.logistic import fit_log_odds, log_odds
from lava_reject.scores.neighbours.reference import Reference
from lava_reject.scores.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class Fused(Score):
    """The log-odds that the label is right, linear in the trajectory, neighbours and label."""

    reference: Reference
    ranked: bool
    weights: Array
    by_class: bool = False  # Whether the last columns say which class the label is.
    learns = True
    simple = False

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Fused":
        assert evidence.reference is not None
        neighbours, ranked, heard = evidence.reference(), evidence.spec.pooled, ~evidence[silent]
        rows = _columns(evidence, neighbours, ranked, True)[heard]
        weights = fit_log_odds(rows, ~evidence.wrong[heard])
        if not weights[:-1].any():  # No row was wrong, or none right: fall back on the margin.
            weights[0] = 1 / (rows[:, 0].sum() / max(len(rows), 1) or 1)
        return cls(neighbours, ranked, weights, True)

    def confidence(self, evidence: Evidence) -> Array:
        return log_odds(self.columns(evidence), self.weights)

    def columns(self, evidence: Evidence) -> Array:
        """The evidence that the weights apply to."""
        return _columns(evidence, self.reference, self.ranked, self.by_class)

    @property
    def uses_features(self) -> bool:
        return self.reference.reads_features

    @property
    def uses_ranks(self) -> bool:
        return self.ranked


def _columns(evidence: Evidence, neighbours: Reference, ranked: bool, by_class: bool) -> Array:
    label = evidence[predicted][:, None] == np.arange(evidence.spec.classes * by_class)
    return np.hstack(
        [evidence[Trajectory(evidence.spec.steps - 1, ranked)], evidence[neighbours], label]
    )

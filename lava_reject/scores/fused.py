"""One regularised fit over trajectory, rank and neighbour evidence."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, silent
from lava_reject.scores.logistic import fit_log_odds, log_odds
from lava_reject.scores.neighbours.reference import Reference
from lava_reject.scores.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class Fused(Score):
    """The log-odds that the label is right, linear in the trajectory and the neighbours."""

    reference: Reference
    ranked: bool
    weights: Array
    learns = True
    simple = False

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Fused":
        assert evidence.reference is not None
        neighbours, ranked, heard = evidence.reference(), evidence.spec.pooled, ~evidence[silent]
        rows = _columns(evidence, neighbours, ranked)[heard]
        weights = fit_log_odds(rows, ~evidence.wrong[heard])
        if not weights[:-1].any():  # No row was wrong, or none right: fall back on the margin.
            weights[0] = 1 / (rows[:, 0].sum() / max(len(rows), 1) or 1)
        return cls(neighbours, ranked, weights)

    def confidence(self, evidence: Evidence) -> Array:
        return log_odds(_columns(evidence, self.reference, self.ranked), self.weights)

    @property
    def uses_features(self) -> bool:
        return self.reference.reads_features

    @property
    def uses_ranks(self) -> bool:
        return self.ranked


def _columns(evidence: Evidence, neighbours: Reference, ranked: bool) -> Array:
    return np.hstack([evidence[Trajectory(evidence.spec.steps - 1, ranked)], evidence[neighbours]])

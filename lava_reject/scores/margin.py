"""The gap between the two leading classes, and a normalised top potential."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, last_step


@dataclass(frozen=True)
class Margin(Score):
    """The top class's last potential less the runner-up's.

    It is also the paper's softmax difference: (p1 - p2) / p1 = 1 - exp(-scale * margin), which
    ranks as the margin does at every scale.
    """

    def confidence(self, evidence: Evidence) -> Array:
        ordered = np.sort(evidence[last_step], axis=1)
        return ordered[:, -1] - ordered[:, -2]


@dataclass(frozen=True)
class PNorm(Score):
    """The largest of the centred last potentials, over their p-norm (Cattelan and Silva).

    p is picked by AURC; p = 0 stands for no normalisation.
    """

    p: int
    learns = True

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "PNorm":
        candidates = [cls(p) for p in (2, 3, 4, 5, 6, 8, 10, 1, 0)]
        return min(candidates, key=lambda score: score.curve(evidence).aurc)

    def confidence(self, evidence: Evidence) -> Array:
        potentials = evidence[last_step]
        centred = potentials - potentials.mean(axis=1, keepdims=True)
        if self.p == 0:
            return centred.max(axis=1)
        size = np.abs(centred).max(axis=1, keepdims=True)
        centred /= np.where(size > 0, size, 1)
        norm = (np.abs(centred) ** self.p).sum(axis=1) ** (1 / self.p)
        return centred.max(axis=1) / np.maximum(norm, 1)

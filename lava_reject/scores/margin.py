"""The gap between the two leading classes, and a normalised top potential."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, label_last, last_step, predicted
from lava_reject.storage.schemas import stored


@stored("Margin")
@dataclass(frozen=True)
class Margin(Score):
    """The label's last potential less that of the strongest other class.

    It is also the paper's softmax difference: (p1 - p2) / p1 = 1 - exp(-scale * margin), which
    ranks as the margin does at every scale.
    """

    last_step_only = True

    def confidence(self, evidence: Evidence) -> Array:
        ordered = evidence[label_last]
        return ordered[:, -1] - ordered[:, -2]


@stored("PNorm")
@dataclass(frozen=True)
class PNorm(Score):
    """The label's centred last potential, over the p-norm of all (Cattelan and Silva).

    p is picked by AURC; p = 0 stands for no normalisation.
    """

    p: int
    learns = last_step_only = True

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "PNorm":
        candidates = [cls(p) for p in (2, 3, 4, 5, 6, 8, 10, 1, 0)]
        return min(candidates, key=lambda score: score.curve(evidence).aurc)

    def confidence(self, evidence: Evidence) -> Array:
        potentials = evidence[last_step]
        centred = potentials - potentials.mean(axis=1, keepdims=True)
        own = np.arange(len(centred)), evidence[predicted]
        if self.p == 0:
            return centred[own]
        size = np.abs(centred).max(axis=1, keepdims=True)
        centred /= np.where(size > 0, size, 1)
        norm = (np.abs(centred) ** self.p).sum(axis=1) ** (1 / self.p)
        return centred[own] / np.maximum(norm, 1)

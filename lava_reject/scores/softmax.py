"""Softmax response (the paper's Eq. 18-22).

Probabilities round to 1 long before they stop ranking, so these scores are log-odds, which rank
the same way.
"""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, label_last, last_step
from lava_reject.storage.schemas import stored


def top_log_odds(ordered: Array) -> Array:
    """log(p / (1 - p)) for the softmax probability p of the label, from rows of `label_last`."""
    runner_up = ordered[:, -2]
    rest = np.exp(ordered[:, :-1] - runner_up[:, None]).sum(axis=1)
    return ordered[:, -1] - runner_up - np.log(rest)


def likeliest_scale(potentials: Array, labels: Array) -> float:
    """The factor on the potentials under which softmax gives the labels the most likelihood."""
    gaps = potentials - potentials.max(axis=1, keepdims=True)
    spread = -gaps.mean() or 1.0
    gaps = gaps / spread
    # Smoothing each label by one in n keeps the scale finite when no row is wrong.
    smoothing = 1 / (len(gaps) + 1)
    target = (1 - smoothing) * gaps[np.arange(len(gaps)), labels].mean() + smoothing * gaps.mean()
    low, high = -5.0, 15.0
    for _ in range(20):  # The likelihood is concave, so bisect on its slope.
        middle = (low + high) / 2
        odds = np.exp(gaps * np.exp(middle))
        expected = ((odds * gaps).sum(axis=1) / odds.sum(axis=1)).mean()
        low, high = (middle, high) if expected < target else (low, middle)
    return float(np.exp(low) / spread)


@stored("PooledSoftmax")
@dataclass(frozen=True)
class PooledSoftmax(Score):
    """Softmax of the class maxima over their mean: of their sizes, should any be negative."""

    last_step_only = True

    def confidence(self, evidence: Evidence) -> Array:
        maxima = evidence[last_step]
        mean = np.abs(maxima).mean(axis=1, keepdims=True)
        return top_log_odds(evidence[label_last] / np.where(mean > 0, mean, 1))


@stored("ScaledSoftmax")
@dataclass(frozen=True)
class ScaledSoftmax(Score):
    """Softmax of the last potentials, times a scale that is fitted by likelihood."""

    scale: float
    learns = last_step_only = True

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "ScaledSoftmax":
        return cls(likeliest_scale(evidence[last_step], evidence.labels))

    def confidence(self, evidence: Evidence) -> Array:
        return top_log_odds(evidence[label_last] * self.scale)

"""The paper's score for a dense readout: a filter over softmax through time (Eq. 23)."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, last_step
from lava_reject.scores.linear import weighted_sums
from lava_reject.scores.ngopt import fit_filter
from lava_reject.scores.softmax import likeliest_scale
from lava_reject.storage.schemas import stored

_MOST_CLASSES = 10  # Lower-ranked classes add nothing but dimensions to search.


@dataclass(frozen=True)
class BinnedSoftmax:
    """The matrix G: mean probabilities in each bin of time, with classes in last-step order.

    Where `bins` does not divide the steps, bins differ in width by one step.
    """

    scale: float
    bins: int

    def __call__(self, traces: Traces) -> Array:
        potentials = traces.potentials.astype(np.float64)
        odds = np.exp((potentials - potentials.max(axis=2, keepdims=True)) * self.scale)
        probabilities = odds / odds.sum(axis=2, keepdims=True)
        edges = np.arange(self.bins + 1) * potentials.shape[1] // self.bins
        means = np.add.reduceat(probabilities, edges[:-1], axis=1) / np.diff(edges)[:, None]
        potentials[np.arange(len(traces)), -1, traces.predicted] = np.inf  # The label is first.
        order = np.argsort(-potentials[:, -1:], axis=2, kind="stable")[:, :, :_MOST_CLASSES]
        return np.take_along_axis(means, order, axis=2)


@stored("TimeFilter")
@dataclass(frozen=True, eq=False)
class TimeFilter(Score):
    """The sum of the filter F times G."""

    scale: float
    filter: Array  # (bins, classes)
    optimiser: str
    learns = searches = True
    simple = False

    def __post_init__(self) -> None:
        if self.filter.ndim != 2 or not self.filter.size:
            raise ValueError("its filter is no matrix")

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "TimeFilter":
        scale = likeliest_scale(evidence[last_step], evidence.labels)
        means = evidence[BinnedSoftmax(scale, min(settings.bins, evidence.spec.steps))]
        weights, optimiser = fit_filter(means.reshape(len(means), -1), evidence, settings)
        return cls(scale, weights.reshape(means.shape[1:]), optimiser)

    def confidence(self, evidence: Evidence) -> Array:
        means = evidence[BinnedSoftmax(self.scale, len(self.filter))]
        return weighted_sums(means.reshape(len(means), -1), self.filter.ravel())

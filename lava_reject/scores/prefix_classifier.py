"""A classifier of traces that have not ended, from their potentials at that step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces
from lava_reject.scores.evidence import Evidence
from lava_reject.scores.neighbours.auxiliary import AuxiliaryClassifier
from lava_reject.storage.schemas import stored

_HIDDEN = 128
_MOST_EXAMPLES = 200_000


@stored("Hunch", auxiliary="opinion")
@dataclass(frozen=True, eq=False)
class PrefixClassifier:
    """One perceptron for all steps. It reads their standardised potentials, and the time."""

    centre: Array  # (steps, classes)
    spread: Array  # (steps,)
    auxiliary: AuxiliaryClassifier

    def __post_init__(self) -> None:
        if self.centre.ndim != 2 or self.spread.shape != self.centre.shape[:1]:
            raise ValueError("its prefix classifier lacks a centre or a spread for some step")

    @classmethod
    def fit(cls, reference: Evidence, steps: Sequence[int], seed: int) -> "PrefixClassifier":
        """Most samples stop early, so early steps give most of the examples."""
        spec, looks, random = reference.spec, np.array(steps), np.random.default_rng(seed)
        parts = [chunk.potentials[:, looks] for chunk in reference.chunks()]
        potentials = np.concatenate(parts, dtype=np.float32)
        centre, spread = np.zeros((spec.steps, spec.classes)), np.ones(spec.steps)
        centre[looks] = potentials.mean(axis=0, dtype=np.float64)
        spread[looks] = np.sqrt(potentials.var(axis=0, dtype=np.float64).mean(axis=1))
        spread[spread == 0] = 1
        count, weights = min(_MOST_EXAMPLES, len(reference) * len(looks)), 1 / (1 + looks)
        rows = random.integers(len(reference), size=count)
        places = random.choice(len(looks), count, p=weights / weights.sum())
        points = _points(potentials[rows, places], looks[places], centre, spread)
        labels = reference.labels[rows]
        return cls(
            centre, spread, AuxiliaryClassifier.fit(points, labels, spec.classes, seed, _HIDDEN)
        )

    def __call__(self, traces: Traces, step: int) -> Array:
        """By how much it prefers the leading class to every other."""
        steps = np.full(len(traces), step)
        points = _points(traces.potentials[:, step], steps, self.centre, self.spread)
        return self.auxiliary.margin(points, traces.leading(step))


def _points(potentials: Array, steps: Array, centre: Array, spread: Array) -> Array:
    standard = (potentials - centre[steps]) / spread[steps, None]
    return np.column_stack([standard, 2 / np.sqrt(1 + steps)]).astype(np.float32)

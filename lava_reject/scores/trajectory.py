"""How the leading class got to be in the lead, from a trace up to some step and no further."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.jit import inner, kernel
from lava_reject.logs import Traces

COLUMNS = (
    "margin",
    "root of margin",
    "margin at 7/8 of the time",
    "margin at 3/4 of the time",
    "margin at 1/2 of the time",
    "margin at 1/4 of the time",
    "mean margin",
    "share of steps led",
    "margin over spread",
    "top potential",
    "spread",
    "lead over third place",
    "top potential over spread",
    "agreement of the top 4 neurons",
    "agreement of all top neurons",
    "recent agreement of the top 4 neurons",
)
_LOOKS = 16  # Means over time take this many steps at most, so a step's cost does not grow.
_NO_CLASSES = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Trajectory:
    """`COLUMNS` for the class that leads at `step`. Agreement is zero unless `ranked`."""

    step: int
    ranked: bool

    def __call__(self, traces: Traces) -> Array:
        looks = np.arange(_LOOKS + 1) * self.step // _LOOKS
        potentials = traces.potentials.take(looks, axis=1).astype(np.float64, copy=False)
        if self.ranked:
            assert traces.top_neurons is not None and traces.spec.neuron_classes is not None
            top = traces.spec.neuron_classes.take(traces.top_neurons.take(looks, axis=1))
        else:
            top = _NO_CLASSES.reshape(*potentials.shape[:2], 0)
        return _describe(potentials, top)


@kernel
def _describe(potentials: Array, top: Array) -> Array:
    """Both arrays hold evenly spaced steps, from the first to the one to describe."""
    samples, looks, classes = potentials.shape
    rows = np.zeros((samples, len(COLUMNS)))
    margins = np.empty(looks)
    for sample in range(samples):
        now, row = potentials[sample, -1], rows[sample]
        leader, mean = 0, 0.0
        for label in range(classes):
            mean += now[label] / classes
            if now[label] > now[leader]:
                leader = label
        second = third = -np.inf
        for label in range(classes):
            row[10] += (now[label] - mean) ** 2 / classes
            if label != leader:
                second, third = max(second, now[label]), max(third, min(second, now[label]))
        for look in range(looks):
            rival = -np.inf
            for label in range(classes):
                if label != leader:
                    rival = max(rival, potentials[sample, look, label])
            margins[look] = potentials[sample, look, leader] - rival
            row[6] += margins[look] / looks
            row[7] += (margins[look] > 0) / looks
        row[0], row[1] = margins[-1], np.sqrt(margins[-1])
        for column, eighths in enumerate((7, 6, 4, 2)):
            row[2 + column] = margins[_LOOKS * eighths // 8]
        row[9], row[10] = now[leader], np.sqrt(row[10])
        row[8] = margins[-1] / row[10] if row[10] else 0.0
        row[11] = now[leader] - (third if classes > 2 else second)
        row[12] = (now[leader] - mean) / row[10] if row[10] else 0.0
        row[13], row[14] = (
            _agreeing(top[sample, -1, :4], leader),
            _agreeing(top[sample, -1], leader),
        )
        for look in range(looks // 2, looks):
            row[15] += _agreeing(top[sample, look, :4], leader)
    return rows


@inner
def _agreeing(classes: Array, leader: int) -> int:
    count = 0
    for label in classes:
        count += label == leader
    return count

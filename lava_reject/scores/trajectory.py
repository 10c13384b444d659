"""How the leading class got to be in the lead, from a trace up to some step and no further."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces, TraceSpec
from lava_reject.runtime.jit import inner, kernel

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
_OF_SPIKES = [0, 1, 4, 7, 9]  # The columns that are repeated for a spiking readout's counts.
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
        leaders = traces.leading(self.step)
        rows = _describe(potentials, top, leaders)
        if traces.spike_counts is None:
            return rows
        counts = traces.spike_counts.take(looks, axis=1).astype(np.float64)
        return np.hstack([rows, _describe(counts, top, leaders)[:, _OF_SPIKES]])


def column_names(spec: TraceSpec) -> list[str]:
    """What each column of a `Trajectory` is."""
    of_spikes = [COLUMNS[column].replace("potential", "count") for column in _OF_SPIKES]
    return [*COLUMNS, *(f"{name}, in spikes" for name in of_spikes if spec.spiking)]


@kernel
def _describe(potentials: Array, top: Array, leaders: Array) -> Array:
    """The first two arrays hold evenly spaced steps, from the first to the one to describe."""
    samples, looks, classes = potentials.shape
    rows = np.zeros((samples, len(COLUMNS)))
    margins = np.empty(looks)
    for sample in range(samples):
        now, row = potentials[sample, -1], rows[sample]
        leader, mean = leaders[sample], 0.0
        for label in range(classes):
            mean += now[label] / classes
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
        row[0], row[1] = margins[-1], np.copysign(np.sqrt(abs(margins[-1])), margins[-1])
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

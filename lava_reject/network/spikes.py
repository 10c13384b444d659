"""A batch of input spike trains, as lists of events."""

from typing import NamedTuple

import numpy as np

from lava_reject.arrays import Array
from lava_reject.jit import kernel


class Spikes(NamedTuple):
    """The events of sample i at step t are entries `starts[i, t]` to `starts[i, t + 1]`."""

    starts: Array  # int64, (samples, steps + 1)
    lines: Array  # int32: which input, counted in torch's flattening order
    values: Array  # int32: the payload, which only a graded network reads

    @classmethod
    def from_frames(cls, frames: Array) -> "Spikes":
        """From booleans, bytes or 16-bit integers shaped (samples, steps, ...)."""
        flat = np.ascontiguousarray(frames.reshape(*frames.shape[:2], -1))
        flat = flat.view(np.uint8) if flat.dtype == np.bool_ else flat
        return cls(*_events(flat, np.count_nonzero(flat)))

    def frames(self, sample: int, size: int) -> Array:
        """One sample, shaped (steps, size)."""
        starts = self.starts[sample]
        events = slice(starts[0], starts[-1])
        frames = np.zeros((len(starts) - 1, size), np.int32)
        steps = np.repeat(np.arange(len(frames)), np.diff(starts))
        frames[steps, self.lines[events]] = self.values[events]
        return frames


@kernel
def _events(frames: Array, count: int) -> tuple[Array, Array, Array]:
    samples, steps, size = frames.shape
    starts = np.empty((samples, steps + 1), np.int64)
    lines = np.empty(count + 1, np.int32)
    values = np.empty(count + 1, np.int32)
    end = 0
    for sample in range(samples):
        for step in range(steps):
            starts[sample, step] = end
            for line in range(size):  # Writing every entry is faster than branching on it.
                value = frames[sample, step, line]
                lines[np.uint64(end)], values[np.uint64(end)] = line, value
                end += value != 0
        starts[sample, steps] = end
    return starts, lines[:count], values[:count]

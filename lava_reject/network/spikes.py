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
        """From whole numbers shaped (samples, steps, ...)."""
        flat = frames.reshape(*frames.shape[:2], -1)
        return cls(*_events(np.ascontiguousarray(flat, np.int32), np.count_nonzero(flat)))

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
                lines[end] = line
                values[end] = frames[sample, step, line]
                end += values[end] != 0
        starts[sample, steps] = end
    return starts, lines[:count], values[:count]

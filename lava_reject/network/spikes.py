"""A batch of input spike trains, as lists of events."""

import math
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import kernel
from lava_reject.runtime.simd import LANES, append, bits, counting, load_short, widen


class Spikes(NamedTuple):
    """The events of sample i at step t are entries `starts[i, t]` to `starts[i, t + 1]`.

    Example:
        >>> spikes = Spikes.from_frames(np.array([[[0, 1], [1, 1]]], bool))
        >>> spikes.starts.tolist(), spikes.lines.tolist()
        ([[0, 1, 3]], [1, 0, 1])
    """

    starts: Array  # int64, (samples, steps + 1)
    lines: Array  # int32: which input, counted in torch's flattening order
    values: Array  # int32: the payload, which only a graded network reads; or empty, for all 1

    @classmethod
    def plain(cls, starts: Array, lines: Array) -> "Spikes":
        """Spikes that carry no payload."""
        return cls(starts, lines, lines[:0])

    @classmethod
    def from_frames(cls, frames: Array) -> "Spikes":
        """From booleans, bytes or 16-bit integers shaped (samples, steps, ...)."""
        flat = np.ascontiguousarray(frames.reshape(*frames.shape[:2], -1))
        valued = flat.dtype != np.bool_
        return cls(
            *_events(flat if valued else flat.view(np.uint8), np.count_nonzero(flat), valued)
        )

    def first(self, steps: int) -> "Spikes":
        """Only the first `steps` steps."""
        return self._replace(starts=np.ascontiguousarray(self.starts[:, : steps + 1]))

    def totals(self, shape: tuple[int, ...]) -> Array:
        """The sum over the steps, shaped (samples, *shape)."""
        return _totals(*self, math.prod(shape)).reshape(-1, *shape)

    def frames(self, sample: int, size: int) -> Array:
        """One sample, shaped (steps, size)."""
        starts = self.starts[sample]
        events = slice(starts[0], starts[-1])
        frames = np.zeros((len(starts) - 1, size), np.int32)
        steps = np.repeat(np.arange(len(frames)), np.diff(starts))
        frames[steps, self.lines[events]] = self.values[events] if len(self.values) else 1
        return frames


@kernel
def _events(frames: Array, count: int, valued: bool) -> tuple[Array, Array, Array]:
    samples, steps, size = frames.shape
    starts = np.empty((samples, steps + 1), np.int64)
    lines, values = np.empty(count + LANES, np.int32), np.empty(count + LANES, np.int32)
    end, whole = 0, size - size % LANES
    for sample in range(samples):
        for step in range(steps):
            starts[sample, step], frame = end, frames[sample, step]
            for first in range(0, whole, LANES):
                vector = load_short(frame, first)
                mask = bits(vector != 0)
                if valued:
                    append(values, end, widen(vector), mask)
                end = append(lines, end, counting() + first, mask)
            for line in range(whole, size):
                if frame[line]:
                    lines[end], values[end] = line, frame[line]
                    end += 1
        starts[sample, steps] = end
    return starts, lines[:end], values[: end * valued]


@kernel
def _totals(starts: Array, lines: Array, values: Array, size: int) -> Array:
    totals = np.zeros((len(starts), size), np.int32)
    for sample, total in enumerate(totals):
        for event in range(starts[sample, 0], starts[sample, -1]):
            total[np.uint32(lines[event])] += values[event] if len(values) else 1
    return totals

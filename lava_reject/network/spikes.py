"""A batch of input spike trains, as lists of events."""

import math
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import inner, kernel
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
        if flat.dtype in (np.bool_, np.uint8):  # Spikes of 1 need no payload.
            spikes = cls(*_events(flat.view(np.uint8), False))
            if len(spikes.starts):
                return spikes
        return cls(*_events(flat, True))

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
def _events(frames: Array, valued: bool) -> tuple[Array, Array, Array]:
    """One pass, since memory bounds it. Unless `valued`, a value above 1 leaves all three empty."""
    samples, steps, size = frames.shape
    starts = np.empty((samples, steps + 1), np.int64)
    lines, values, end = np.empty(0, np.int32), np.empty(0, np.int32), 0
    for sample in range(samples):
        needed = end + steps * size + LANES
        if len(lines) < needed:
            room = needed + end * (samples - sample) // max(sample, 1) * 5 // 4
            lines, values = (
                _grown(lines, end, room),
                _grown(values, end * valued, room * valued + 1),
            )
        if _list(frames[sample], end, valued, starts[sample], lines, values) and not valued:
            return starts[:0], lines[:0], values[:0]
        end = starts[sample, steps]
    return starts, lines[:end], values[: end * valued]


@kernel
def _grown(array: Array, used: int, size: int) -> Array:
    grown = np.empty(size, array.dtype)
    grown[:used] = array[:used]
    return grown


@inner
def _list(frames: Array, end: int, valued: bool, starts: Array, lines: Array, values: Array) -> int:
    """Append one sample's events. Returns nonzero if a value is above 1."""
    steps, size = frames.shape
    whole, graded = size - size % LANES, 0
    for step in range(steps):
        starts[step], frame = end, frames[step]
        for first in range(0, whole, LANES):
            vector = load_short(frame, first)
            mask = bits(vector != 0)
            graded |= bits(vector > 1)
            if valued:
                append(values, end, widen(vector), mask)
            end = append(lines, end, counting() + first, mask)
        for line in range(whole, size):  # With no branch, which would often be mispredicted.
            lines[end], values[end * valued] = line, frame[line]
            end += frame[line] != 0
            graded |= frame[line] > 1
    starts[steps] = end
    return graded


@kernel
def _totals(starts: Array, lines: Array, values: Array, size: int) -> Array:
    totals = np.zeros((len(starts), size), np.int32)
    for sample, total in enumerate(totals):
        for event in range(starts[sample, 0], starts[sample, -1]):
            total[np.uint32(lines[event])] += values[event] if len(values) else 1
    return totals

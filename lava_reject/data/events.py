"""An event camera's events, and cutting them into frames."""

from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array, check_each, check_integer, numbers
from lava_reject.errors import InputError
from lava_reject.runtime.jit import kernel

Size = tuple[int, int]
MAX_CELLS = 2**31


class Events(NamedTuple):
    """Times are in microseconds, and polarity 1 is ON. `sensor` is (height, width), if known."""

    t: Array
    x: Array
    y: Array
    p: Array
    sensor: Size | None = None

    @classmethod
    def of(cls, table: Any, sensor: Size | None = None) -> "Events":
        """From a structured array or a mapping with `t`, `x`, `y` and `p`, as tonic's are."""
        names = getattr(getattr(table, "dtype", None), "names", table) or ()
        if not {"t", "x", "y"} <= set(names) or not {"p", "on"} & set(names):
            raise InputError(f"events need the fields t, x, y and p; these have {list(names)}.")
        t, x, y, p = (numbers(n, table[n]) for n in ("t", "x", "y", "p" if "p" in names else "on"))
        if not (t.ndim == 1 and t.shape == x.shape == y.shape == p.shape):
            raise InputError("t, x, y and p must be lists of one length.")
        if t.dtype.kind == "f":
            check_each("Times", t, t == np.rint(t), "whole microseconds")
        return cls(t.astype(np.int64), x.astype(np.int64), y.astype(np.int64), p > 0, sensor)

    @property
    def duration(self) -> int:
        """From the first event to the last, both included."""
        return int(self.t.max() - self.t.min()) + 1 if len(self.t) else 0


def to_frames(
    events: Events,
    shape: tuple[int, int, int],
    steps: int,
    dt: float | None = None,
    window: tuple[int, int] | None = None,
) -> Array:
    """Event counts shaped (steps, *shape), where `shape` is (polarities, height, width).

    The steps share the `window` equally, or take `dt` seconds each from its start. By default it
    runs from the first event to the last. A sensor that is larger than the frame is summed in
    blocks. No event is lost: one past the end of an axis counts in its last cell.
    """
    check_integer("steps", steps, 1, MAX_CELLS // int(np.prod(shape)))
    t, x, y, p, sensor = events
    channels, height, width = shape
    sensor = sensor or (height, width)
    block = [max(whole // part, 1) for whole, part in zip(sensor, shape[1:], strict=True)]
    if channels > 2 or (sensor[0] // block[0], sensor[1] // block[1]) != (height, width):
        raise InputError(
            f"a sensor of 2 x {sensor[0]} x {sensor[1]} cannot be summed in blocks to {shape}."
        )
    for name, values, size in (("x", x, sensor[1]), ("y", y, sensor[0])):
        check_each(name, values, (values >= 0) & (values < size), f"from 0 to {size - 1}")
    start = window[0] if window else t.min() if len(t) else 0
    if dt is None:
        length = window[1] - window[0] if window else events.duration - 1
        step = (t - start) * steps // max(length, 1)
    else:
        step = (t - start) * 1000 // max(round(dt * 1e9), 1)
    cells = (step.clip(0, steps - 1) * channels + p * (channels - 1)) * height
    cells += np.minimum(y // block[0], height - 1)
    cells = cells * width + np.minimum(x // block[1], width - 1)
    frames = np.zeros((steps, *shape), np.uint8)
    if _count(cells, frames.ravel(), 2**8 - 1):
        return frames
    frames = np.zeros(frames.shape, np.int16)
    if not _count(cells, frames.ravel(), 2**15 - 1):
        raise InputError("over 32,767 events fall in one pixel and step; use more steps.")
    return frames


@kernel
def _count(cells: Array, counts: Array, most: int) -> bool:
    for cell in cells:
        if counts[cell] == most:
            return False
        counts[cell] += 1
    return True

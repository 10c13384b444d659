"""A sensor's events, and cutting them into frames."""

from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer, numbers
from lava_reject.errors import InputError
from lava_reject.runtime.jit import kernel

Size = tuple[int, int]
MAX_CELLS = 2**31
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_MINUS_ONE = {2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1}  # As unsigned integers hold it.


class Events(NamedTuple):
    """One recording of an event sensor.

    Args:
        t: Each event's time in whole microseconds, shaped (events,).
        x, y, p: Its column, its row, and its polarity, where 1 is ON; in the same shape.
        sensor: The sensor's (height, width), if it is known.

    Example:
        >>> Events.of({"t": [0, 900], "x": [0, 3], "y": [1, 2], "p": [0, 1]}).duration
        901
    """

    t: Array
    x: Array
    y: Array
    p: Array
    sensor: Size | None = None

    @classmethod
    def of(cls, table: Any, sensor: Size | None = None) -> "Events":
        """From a structured array or a mapping with `t`, `x`, `y` and `p`, as tonic's are."""
        return EventTable.of(table, sensor).events()

    @property
    def duration(self) -> int:
        """From the first event to the last, both included."""
        return int(self.t.max() - self.t.min()) + 1 if len(self.t) else 0

    def after(self, seconds: float) -> int:
        """How many events come `seconds` or more after the first."""
        return int((self.t >= self.t.min() + seconds * 1e6).sum()) if len(self.t) else 0


class EventTable(NamedTuple):
    """Events as an array holds them, which leaves open how they are to be read.

    `sensor` and `tick`, the microseconds in a unit of `t`, are what its source suggests, if any.
    """

    t: Array
    x: Array
    y: Array
    p: Array
    sensor: Size | None = None
    tick: float | None = None

    @classmethod
    def of(cls, table: Any, sensor: Size | None = None, tick: float | None = None) -> "EventTable":
        """Audio has its channels in `x`, and may have no `y`, or neither `y` nor `p`."""
        names = list(getattr(getattr(table, "dtype", None), "names", table) or ())
        polarity = "p" if "p" in names else "on"
        if not ({"t", "x", polarity} <= set(names) or set(names) == {"t", "x"}):
            raise InputError(
                f"events need the fields t, x, y and p (audio has no y); these have {names}."
            )
        t, x = numbers("t", table["t"]), numbers("x", table["x"])
        y, p = (
            numbers(name, table[name]) if name in names else np.zeros(t.shape, np.bool_)
            for name in ("y", polarity)
        )
        if not (t.ndim == 1 and t.shape == x.shape == y.shape == p.shape):
            raise InputError("t, x, y and p must be lists of one length.")
        return cls(t, x.astype(np.int64), y.astype(np.int64), p, sensor, tick)

    @property
    def polarities(self) -> set[float]:
        """The values that `p` takes."""
        return set(np.unique(self.p).tolist())

    def events(self, usual: Set[float] = frozenset()) -> Events:
        """The `usual` polarities of its data set say what it means if it has only one."""
        t = self.t
        if self.tick is not None:
            t = np.rint(t.astype(np.float64) * self.tick)
        elif t.dtype.kind == "f" and (t != np.rint(t)).any():
            raise InputError(
                f"its times run from {t.min():g} to {t.max():g}, and are not whole microseconds. "
                "Give their unit with --time-unit: s, ms, us or ns."
            )
        return Events(t.astype(np.int64), self.x, self.y, self._on(usual), self.sensor)

    def _on(self, usual: Set[float]) -> Array:
        if self.p.dtype == np.bool_:
            return self.p
        codes = own if len(own := self.polarities) > 1 else own | usual
        if codes == {1, 2}:
            return np.equal(self.p, 2)
        if codes - _MINUS_ONE == {1}:
            return np.equal(self.p, 1)
        if sum(code > 0 for code in codes) > 1:
            raise InputError(
                f"polarity takes the values {sorted(codes)[:5]}. OFF and ON must be 0 and 1, "
                "-1 and 1, or 1 and 2."
            )
        return self.p > 0


def to_frames(
    events: Events,
    shape: tuple[int, int, int],
    steps: int,
    dt: float | None = None,
    window: tuple[int, int] | None = None,
) -> Array:
    """Event counts shaped (steps, *shape), where `shape` is (polarities, height, width).

    No event is lost: one past the end of an axis counts in its last cell.

    Args:
        events: One recording.
        shape: That of a frame. A sensor that is larger is summed in blocks.
        steps: How many frames to make.
        dt: The seconds that a step takes. Without it, the steps share the window equally.
        window: Its start and end, in microseconds; by default, the first event and the last.

    Example:
        >>> events = Events.of({"t": [0, 100, 900], "x": [0, 0, 3], "y": [1, 1, 2], "p": [0, 0, 1]})
        >>> to_frames(events, (2, 4, 4), steps=3).sum(axis=(1, 2, 3)).tolist()
        [2, 0, 1]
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
        if (outside := values[(values < 0) | (values >= size)]).size:
            raise InputError(
                f"{name} must be from 0 to {size - 1}; found {outside[0]}. If the sensor is not "
                f"{sensor[1]} x {sensor[0]}, give its size with --sensor WIDTHxHEIGHT."
            )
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

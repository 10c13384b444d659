"""Event recordings that are not framed yet: that waits for the network."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset, known_of
from lava_reject.data.event_files import read_events
from lava_reject.data.events import MICROSECONDS, Events, EventTable, Size, to_frames
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.data.sensors import flat_frame, flat_frame_for, sensor_for
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.runtime.parallel import in_threads

Check = Callable[[Events], None]

_GLANCE = 16
_MOST_STEPS = 2**16
_FASTEST = 1000  # Events a second from each active pixel. N-MNIST has about 30.
UNIT_HINT = "If the times are not in microseconds, give their unit with --time-unit."


class _Glance(NamedTuple):
    """What a few recordings show. `extent` is (height, width), and `durations` are in seconds."""

    sensor: Size | None
    extent: Size
    polarities: int
    durations: list[float]


@dataclass(frozen=True, eq=False)
class Recordings:
    """Event recordings, one for each sample. They are cut into frames once the network is known.

    What the files leave open comes from `reading`, or else from a few recordings spread over the
    whole set, so that all rows are read alike.

    Args:
        load: Gives a row's events, when they are needed.
        names: What to call each row in an error.
        labels, groups, class_names, training_split: As for `Dataset`.
        reading: The sensor, time unit and axes, where the user gave them.

    Example:
        >>> events = Events.of({"t": [0, 900], "x": [0, 3], "y": [1, 2], "p": [0, 1]}, (4, 4))
        >>> Recordings(lambda row: events, ["first"]).framed((2, 4, 4), steps=5)
        Dataset: 1 samples shaped (5, 2, 4, 4), no labels
    """

    load: Callable[[int], Events | EventTable]
    names: Sequence[object]
    labels: Array | None = None
    groups: Array | None = None
    class_names: tuple[str, ...] | None = None
    training_split: bool = False
    reading: Setup = field(default_factory=Setup)

    @classmethod
    def of_files(cls, paths: Sequence[Path], *known: Any) -> "Recordings":
        return cls(lambda row: read_events(paths[row]), paths, *known)

    def read_as(self, setup: Setup) -> "Recordings":
        """These recordings, with what `setup` says of their sensor, time unit and axes."""
        return replace(self, reading=setup.over(self.reading))

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Recordings: {len(self):,} samples, {known_of(self.labels, self.groups)}"

    def read(self, row: int) -> Events:
        """A row's events. A format that states its sensor and its unit of time keeps them."""
        events, asked = self.load(row), self.reading
        if isinstance(events, EventTable):
            table = events._replace(
                sensor=asked.sensor[::-1] if asked.sensor else events.sensor,
                tick=MICROSECONDS[asked.time_unit] if asked.time_unit else events.tick,
            )
            usual = self._polarities
            with self._naming(row):
                events = table.events(usual)
        if not asked.swap_xy:
            return events
        return events._replace(x=events.y, y=events.x, sensor=events.sensor and events.sensor[::-1])

    @property
    def sensor(self) -> Size | None:
        """Its (height, width), if the files or `reading` state it."""
        return self._glance.sensor

    @property
    def extent(self) -> Size:
        """The (height, width) that the events of a few recordings span."""
        return self._glance.extent

    @property
    def some_durations(self) -> list[float]:
        """How many seconds each of a few recordings lasts, leaving out the empty ones."""
        return self._glance.durations

    @cached_property
    def durations(self) -> tuple[float, float]:
        """How many seconds the shortest recording that has events lasts, and the longest."""
        every = in_threads(lambda row: self.read(row).duration / 1e6, range(len(self)))
        lasting = [seconds for seconds in every if seconds] or [0.0]
        return min(lasting), max(lasting)

    def steps_of(self, dt: float) -> int:
        """How many steps of `dt` seconds the longest recording takes."""
        self.check_pace(dt)
        steps = max(1, math.ceil(self.durations[1] / dt - 1e-9))
        if steps > _MOST_STEPS:
            raise InputError(
                f"The longest recording lasts {self.durations[1]:,.0f} s, which is {steps:,} steps "
                f"of {1000 * dt:g} ms. {UNIT_HINT} Otherwise cut it into samples, or take a "
                "longer --dt."
            )
        return steps

    def check_pace(self, dt: float) -> None:
        """Refuse times that are too close together for steps of `dt` seconds."""
        if not self.some_durations:
            return
        if (longest := max(self.some_durations)) <= dt:
            raise InputError(
                f"Recordings of {1000 * longest:g} ms fall into one step of {1000 * dt:g} ms. "
                f"{UNIT_HINT} Otherwise take a shorter --dt."
            )
        stored = self.load(0)
        if isinstance(stored, EventTable) and not (stored.tick or self.reading.time_unit):
            pixels = sum(len(np.unique(e.y << 32 | e.x)) * e.duration / 1e6 for e in self._some())
            if (rate := sum(len(events.t) for events in self._some()) / pixels) > _FASTEST:
                raise InputError(
                    f"In microseconds, the recordings last {1000 * longest:g} ms, and each pixel "
                    f"gives {rate:,.0f} events a second. Give the times' unit with --time-unit."
                )

    def overrun(self, seconds: float) -> float:
        """The share of events that come after so many `seconds`, in a few of the recordings."""
        counts = [(events.after(seconds), len(events.t)) for events in self._some()]
        return sum(late for late, _ in counts) / max(sum(every for _, every in counts), 1)

    def framed(
        self,
        shape: tuple[int, ...],
        steps: int,
        dt: float | None = None,
        check: Check | None = None,
    ) -> Dataset:
        """Frames for a network's input of `shape`, made as they are read. See `to_frames`.

        `check` sees each recording first, and may refuse it.
        """
        image = self._image_shape(shape)
        sensor = None if self.sensor else sensor_for(self.extent, image[1:])

        def make(row: int) -> Array:
            events = self.read(row)
            with self._naming(row):
                if check:
                    check(events)
                events = events._replace(sensor=sensor or events.sensor or self.sensor)
                return to_frames(events, image, steps, dt)

        make(0)
        files = short_names(self.names) if isinstance(self.names[0], Path) else None
        frames: Any = LazyFrames(make, np.arange(len(self)), (steps, *shape))
        return Dataset(
            frames, self.labels, self.groups, 0, self.class_names, files, self.training_split
        )

    def _image_shape(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        if len(shape) == 3 and min(shape[1:]) > 1:
            return shape[0], shape[1], shape[2]
        if self.sensor:
            return flat_frame(math.prod(shape), self.sensor)
        return flat_frame_for(math.prod(shape), self.extent, self._glance.polarities)

    @property
    def _some_rows(self) -> range:
        return range(0, len(self), -(-len(self) // _GLANCE))

    def _some(self) -> Iterator[Events]:
        return map(self.read, self._some_rows)

    @cached_property
    def _polarities(self) -> set[float]:
        tables = (table for table in map(self.load, self._some_rows) if type(table) is EventTable)
        return {code for table in tables for code in table.polarities}

    @cached_property
    def _glance(self) -> _Glance:
        sensors, corner, polarities, durations = [], np.zeros(2, int), set(), []
        for events in self._some():
            sensors.append(events.sensor)
            if len(events.t):
                corner = np.maximum(corner, (events.y.max(), events.x.max()))
                polarities |= {events.p.any(), events.p.all()}
                durations.append(events.duration / 1e6)
        extent = int(corner[0]) + 1, int(corner[1]) + 1
        return _Glance(sensors[0] if all(sensors) else None, extent, len(polarities), durations)

    @contextmanager
    def _naming(self, row: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.names[row]}: {error}") from None


def short_names(paths: Sequence[Any]) -> Array:
    """Each file with its own folder, and no more of the path, in text that is valid UTF-8."""
    names = (f"{path.parent.name}/{path.name}".encode(errors="replace").decode() for path in paths)
    return np.array([name.removeprefix("/") for name in names], object)

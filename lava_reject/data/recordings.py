"""Event recordings that are not framed yet: that waits for the network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset
from lava_reject.data.event_files import read_events
from lava_reject.data.events import Events, Size, to_frames
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.runtime.parallel import in_threads

_GLANCE = 8
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}


@dataclass(frozen=True, eq=False)
class Recordings:
    """`read` gives the events of a row, and `names` says what to call each row in an error."""

    read: Callable[[int], Events]
    names: Sequence[object]
    labels: Array | None = None
    groups: Array | None = None
    class_names: tuple[str, ...] | None = None
    training_split: bool = False

    @classmethod
    def of_files(cls, paths: Sequence[Path], *known: Any) -> "Recordings":
        return cls(lambda row: read_events(paths[row]), paths, *known)

    @classmethod
    def of_tonic(cls, dataset: Any) -> "Recordings":
        """In the order of the file names, which tonic's own does not always follow."""
        order, files = np.arange(len(dataset)), getattr(dataset, "data", [])
        if len(files) == len(order) and isinstance(files[0], str):
            order = np.argsort(files)
        labels = np.asarray(getattr(dataset, "targets", ()))
        if len(labels) != len(order) or getattr(dataset, "target_transform", None):
            labels = np.array([dataset[row][1] for row in range(len(order))])
        width, height, _ = dataset.sensor_size
        users = getattr(dataset, "users", None)
        return cls(
            lambda row: Events.of(dataset[int(order[row])][0], (height, width)),
            [f"Sample {row}" for row in order],
            labels[order],
            None if users is None else np.asarray(users)[order],
        )

    def read_as(self, setup: Setup) -> "Recordings":
        """These recordings, with what `setup` says of their sensor, time unit and axes."""

        def read(row: int) -> Events:
            t, x, y, p, sensor = self.read(row)
            t = np.rint(t * _MICROSECONDS[setup.time_unit or "us"]).astype(np.int64)
            sensor = (setup.sensor[1], setup.sensor[0]) if setup.sensor else sensor
            if setup.swap_xy:
                return Events(t, y, x, p, sensor and (sensor[1], sensor[0]))
            return Events(t, x, y, p, sensor)

        return replace(self, read=read)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sensor(self) -> Size | None:
        return self.read(0).sensor

    def steps_of(self, dt: float) -> int:
        """How many steps of `dt` seconds the longest recording takes."""
        longest = max(in_threads(lambda row: self.read(row).duration, range(len(self))))
        return max(1, math.ceil(longest / (dt * 1e6) - 1e-9))

    def overrun(self, seconds: float) -> float:
        """The share of events that come after so many `seconds`, in a few of the recordings."""
        times = [self.read(row).t for row in range(0, len(self), -(-len(self) // _GLANCE))]
        late = sum(int((t >= t.min() + seconds * 1e6).sum()) for t in times if len(t))
        return late / max(sum(map(len, times)), 1)

    def framed(self, shape: tuple[int, ...], steps: int, dt: float | None = None) -> Dataset:
        """Frames for a network's input of `shape`, made as they are read. See `to_frames`."""
        image = self._image_shape(shape)

        def make(row: int) -> Array:
            events = self.read(row)
            try:
                return to_frames(events, image, steps, dt)
            except InputError as error:
                raise InputError(f"{self.names[row]}: {error}") from None

        make(0)
        files = short_names(self.names) if isinstance(self.names[0], Path) else None
        frames: Any = LazyFrames(make, np.arange(len(self)), (steps, *shape))
        return Dataset(
            frames, self.labels, self.groups, class_names=self.class_names, file_names=files
        )

    def _image_shape(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        """A flat input is taken as (polarity, y, x), at the finest blocks that give its size."""
        if len(shape) == 3 and min(shape[1:]) > 1:
            return shape[0], shape[1], shape[2]
        size = math.prod(shape)
        height, width = self.sensor or (math.isqrt(size // 2),) * 2
        for block in range(1, min(height, width) + 1):
            for channels in (2, 1):
                if channels * (height // block) * (width // block) == size:
                    return channels, height // block, width // block
        raise InputError(f"A sensor of 2 x {height} x {width} cannot give {size:,} inputs.")


def short_names(paths: Sequence[Any]) -> Array:
    """Each file with its own folder, and no more of the path, in text that is valid UTF-8."""
    names = (f"{path.parent.name}/{path.name}".encode(errors="replace").decode() for path in paths)
    return np.array([name.removeprefix("/") for name in names], object)

"""tonic's data sets, through their transforms and the caches, slices and subsets around them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, integers, names
from lava_reject.data.dataset import Dataset
from lava_reject.data.events import EventTable, Size
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.data.recordings import Recordings
from lava_reject.errors import InputError


def read_tonic(dataset: Any) -> Dataset | Recordings:
    """Its events; or its frames, if a transform makes them."""
    layers = [dataset]  # From the outermost wrapper to the data set itself.
    while (inner := getattr(layers[-1], "dataset", None)) is not None:
        layers.append(inner)
    base = layers[-1]
    if hasattr(base, "cumulative_sizes"):
        raise InputError("A ConcatDataset hides its parts' splits and subjects. Record each part.")
    first = dataset[0] if len(dataset) else None
    if not isinstance(first, tuple | list) or len(first) != 2:
        raise InputError(f"A {type(dataset).__name__} must give pairs of events and a label.")
    order, origins = listed_rows(layers)
    labels, classes = _labels(layers, order, origins)
    groups = groups_of(layers, origins)
    said = (getattr(base, name, "") for name in ("data_filename", "partition"))
    training = bool(getattr(base, "train", False)) or "train" in " ".join(map(str, said))
    transforms = [step for layer in layers[::-1] for step in transforms_of(layer)]
    if not isinstance(first[0], dict) and not getattr(getattr(first[0], "dtype", 0), "names", 0):
        frames = _frames(dataset, order, transforms)
        return Dataset(frames, labels, groups, class_names=classes, training_split=training)
    sensor, tick = _after(transforms, getattr(base, "sensor_size", None))

    def recordings(sensor: Size | None) -> Recordings:
        def load(row: int) -> EventTable:
            return EventTable.of(dataset[int(order[row])][0], sensor, tick)

        rows = [f"Sample {row}" for row in order]
        return Recordings(load, rows, labels, groups, classes, training_split=training)

    # A transform of the user's own may move the events, so the size holds only if they fill it.
    ours = all(type(step).__module__ == "tonic.transforms" for step in transforms)
    return recordings(sensor if ours or recordings(None).extent == sensor else None)


def listed_rows(layers: list[Any]) -> tuple[Array, Array]:
    """The order of the samples, and where each is in the innermost data set.

    A whole data set goes by its file names, since tonic's own order may be the file system's.
    """
    origins = order = np.arange(len(layers[0]))
    for layer in layers[:-1]:
        if hasattr(layer, "indices"):
            origins = np.asarray(layer.indices)[origins]
        elif hasattr(layer, "slice_dataset_map"):
            origins = np.asarray(layer.slice_dataset_map)[origins, 0]
    files = getattr(layers[-1], "data", [])
    if origins is order and isinstance(files, list) and len(files) == len(order):
        origins = order = np.argsort(files) if isinstance(files[0], str) else order
    return order, origins


def _labels(
    layers: list[Any], order: Array, origins: Array
) -> tuple[Array, tuple[str, ...] | None]:
    """Labels that are text are numbered in sorted order, and become the class names."""
    every = np.asarray(getattr(layers[-1], "targets", ()))
    changers = ("target_transform", "transforms")
    changed = any(getattr(layer, name, None) for layer in layers for name in changers)
    if changed or len(every) != len(layers[-1]):
        every = labels = np.array([layers[0][int(row)][1] for row in order])
    else:
        labels = every[origins]
    if labels.dtype.kind not in "SU":
        return labels, None
    classes = np.unique(every)
    return classes.searchsorted(labels), names(classes)


def groups_of(layers: list[Any], origins: Array) -> Array | None:
    """Subjects or speakers; or else the recording that each slice was cut from."""
    for name in ("users", "speaker", "_speaker"):  # SSC has only the last.
        if hasattr(layers[-1], name):
            return np.asarray(getattr(layers[-1], name))[origins]
    return origins if any(hasattr(layer, "slice_dataset_map") for layer in layers) else None


def transforms_of(layer: Any) -> Iterator[Any]:
    """Each of a data set's transforms in turn, with every `Compose` opened."""
    pending = [getattr(layer, name, None) for name in ("transform", "transforms")]
    while pending:
        if isinstance(inner := getattr(step := pending.pop(0), "transforms", None), list | tuple):
            pending[:0] = inner
        elif step is not None:
            yield step


def _after(transforms: list[Any], sensor_size: Any) -> tuple[Size | None, float | None]:
    """The sensor's (height, width) after these transforms, and the microseconds in a tick."""
    size, tick = None if sensor_size is None else np.array(sensor_size[:2]), None
    for step in transforms:
        if getattr(step, "time_factor", 1) != 1:
            tick = (tick or 1.0) / step.time_factor
        if getattr(step, "target_size", None) is not None:
            size = np.array(step.target_size)
        elif type(step).__name__ == "CenterCrop":
            size = np.broadcast_to(step.size, 2)
        elif size is not None and hasattr(step, "spatial_factor"):
            size = ((size - 1) * np.array(step.spatial_factor)).astype(int) + 1
    return None if size is None else (int(size[1]), int(size[0])), tick


def _frames(dataset: Any, order: Array, transforms: list[Any]) -> Any:
    """Frames of unequal number are padded with empty ones, as tonic's `PadTensors` does.

    Event counts are made as they are read. Anything else, such as an image, is held in memory.
    """

    def sample(row: int) -> Array:
        frames = dataset[int(order[row])][0]
        return np.asarray(frames.to_dense() if hasattr(frames, "to_dense") else frames)

    first, rows = sample(0), np.arange(len(order))
    framers = [step for step in transforms if hasattr(step, "n_event_bins")]
    counted = any(step.n_time_bins or step.n_event_bins for step in framers)
    steps = len(first) if counted else max(len(sample(row)) for row in rows)
    shape, timed = (steps, *first.shape[1:]), bool(framers) or first.ndim == 4

    def padded(row: int) -> Array:
        frames = sample(row)
        if not frames.any():  # tonic gives an empty recording its axes in another order.
            return np.zeros(shape, first.dtype)
        if timed and len(frames) < steps:
            frames = np.pad(frames, [(0, steps - len(frames))] + [(0, 0)] * (frames.ndim - 1))
        if frames.shape != shape:
            raise InputError(
                f"Sample {order[row]} is shaped {frames.shape}, unlike others of {shape}. Give "
                "events with the fields t, x, y and p, or frames of one size."
            )
        return frames

    if not timed or steps == 1 or (first % 1).any():
        return np.stack([padded(row) for row in rows])
    return LazyFrames(
        lambda row: integers("Frames", padded(row), -(2**15), 2**15 - 1, np.int16), rows, shape
    )

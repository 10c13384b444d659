"""Finding again the inputs that a log was recorded on."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import Data, Dataset, Recordings, row_ids
from lava_reject.data.classes import matched
from lava_reject.data.images import converted, in_memory
from lava_reject.data.setup import Setup
from lava_reject.data.sources import open_data
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog, TraceSpec
from lava_reject.report.pictures import picture


def as_frames(data: Dataset | Recordings, spec: TraceSpec) -> Dataset:
    """Recordings in the traces' steps, at the size of their sensor."""
    if isinstance(data, Dataset):
        return data
    events, setup = data.read(0), spec.setup
    size = events.sensor or (1 + int(max(events.x.max(), events.y.max())),) * 2
    return data.framed((2, *size), spec.steps, setup.dt if setup else None)


def inputs_of(data: Data | None, log: ProbeLog) -> Array:
    """The inputs of a log's rows."""
    if data is None:
        raise InputError("A function needs data: that which the log was recorded on.")
    loaded = _open(data, log.spec)
    if len(loaded) != len(log):
        loaded = loaded.take(slice(log.first_row, log.first_row + len(log)))
    if loaded.labels is not None and log.labels is not None:
        names = log.spec.class_names
        labels = matched(loaded, names, log.spec.classes).labels if names else loaded.labels
        if not np.array_equal(np.asarray(labels), np.asarray(log.labels)):
            raise InputError(
                f"The data's labels are not those of {log}, so it holds other samples."
            )
    return in_memory(loaded).inputs


def _open(source: Any, spec: TraceSpec) -> Dataset:
    """The data, read as it was for the traces."""
    return as_frames(open_data(source, spec.setup or Setup()), spec)


def find_images(
    data: Any, log: ProbeLog, rows: list[int | None], ids: list[Any]
) -> list[Array | None]:
    """A row is shown only if its hash says that it is the right one."""
    images: list[Array | None] = [None] * len(rows)
    white = (log.spec.setup and log.spec.setup.pixel_max) or 1.0
    for inputs in _inputs(data, log):
        everything = None
        for number, (row, wanted) in enumerate(zip(rows, ids, strict=True)):
            if images[number] is not None or row is None or (wanted is None and number):
                continue
            if row < len(inputs) and (
                wanted is None or wanted in _hashes(inputs[row : row + 1], white)
            ):
                images[number] = picture(inputs[row])
            elif isinstance(inputs, np.ndarray):  # It may have been recorded in another order.
                everything = row_ids(inputs) if everything is None else everything
                if len(places := np.flatnonzero(everything == wanted)):
                    images[number] = picture(inputs[places[0]])
        if all(image is not None for image in images):
            break
    return images


def _hashes(one: Array, white: float) -> list[Any]:
    """As it is, and as an encoder may have prepared it."""
    one = np.asarray(one)
    forms = [one, one.astype(np.float32), np.rint(one), np.rint(one * (255.0 / white))]
    if one.ndim == 4 and one.shape[1] in (1, 3) and one.dtype == np.uint8:
        forms.append(np.asarray(converted(one, colour=one.shape[1] == 1)))
    return [row_ids(f)[0] for form in forms for f in (form, np.moveaxis(form, -1, 1))]


def _inputs(data: Any, log: ProbeLog) -> Iterator[Array]:
    """Each source, and then the training split of any that has one."""
    sources = [] if data is None else list(data) if isinstance(data, list | tuple) else [data]
    for number, source in enumerate([*sources, *(s for s in sources if isinstance(s, str | Path))]):
        again = number >= len(sources)
        with contextlib.suppress(InputError) if again else contextlib.nullcontext():
            split = f"{str(source).removesuffix(':test')}:train" if again else source
            yield in_memory(_open(split, log.spec)).inputs

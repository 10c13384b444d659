"""Finding again the inputs that a log was recorded on."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.pytorch.model import MARK, is_torch_data
from lava_reject.data import Data, Dataset, Recordings, row_ids
from lava_reject.data.classes import matched
from lava_reject.data.images import converted, in_memory
from lava_reject.data.pictures import picture
from lava_reject.data.setup import Setup
from lava_reject.data.sources import open_data
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog, TraceSpec


def as_frames(data: Dataset | Recordings, spec: TraceSpec) -> Dataset:
    """Recordings in the traces' steps, at the size of their sensor."""
    if isinstance(data, Dataset):
        return data
    dt = spec.setup.dt if spec.setup else None
    return data.framed((2, *(data.sensor or data.extent)), spec.steps, dt)


def inputs_of(data: Data | None, log: ProbeLog) -> Array:
    """The inputs of a log's rows."""
    if data is None:
        raise InputError("A function needs data: that which the log was recorded on.")
    loaded = read_as_for(data, log.spec)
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


def read_as_for(source: Any, spec: TraceSpec) -> Dataset:
    """The data, read as it was for the traces."""
    from_model = (spec.fingerprint or "").startswith(MARK)
    if is_torch_data(source, ("DataLoader", "Dataset")[: 1 + from_model]):
        from lava_reject.backends.pytorch.data import read_torch

        return read_torch(source, (spec.setup and spec.setup.steps) or spec.steps)
    return as_frames(open_data(source, spec.setup or Setup()), spec)


def find_images(
    data: Any, log: ProbeLog, rows: list[int | None], ids: list[Any]
) -> list[Array | None]:
    """A row is shown only if its hash says that it is the right one."""
    images: list[Array | None] = [None] * len(rows)
    for inputs in _inputs(data, log):
        everything = None
        for number, (row, wanted) in enumerate(zip(rows, ids, strict=True)):
            if images[number] is not None or row is None or (wanted is None and number):
                continue
            if row < len(inputs) and (
                wanted is None or wanted in hashes_of(inputs[row : row + 1], log.spec)
            ):
                images[number] = picture(inputs[row])
            elif isinstance(inputs, np.ndarray):  # It may have been recorded in another order.
                everything = row_ids(inputs) if everything is None else everything
                if len(places := np.flatnonzero(everything == wanted)):
                    images[number] = picture(inputs[places[0]])
        if all(image is not None for image in images):
            break
    return images


def hashes_of(one: Array, spec: TraceSpec) -> list[Any]:
    """Of a batch of one input: as it is, and as an encoder may have prepared it."""
    one, white = np.asarray(one), (spec.setup and spec.setup.pixel_max) or 1.0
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
            yield in_memory(read_as_for(split, log.spec)).inputs

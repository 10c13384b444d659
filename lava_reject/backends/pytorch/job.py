"""Fitting a PyTorch model and data to each other."""

from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.backends.job import Job
from lava_reject.backends.pytorch.backend import TorchBackend
from lava_reject.backends.pytorch.data import read_torch
from lava_reject.backends.pytorch.model import TorchModel, is_torch_data
from lava_reject.data import Dataset, Recordings
from lava_reject.data.classes import ClassNames, matched, output_names
from lava_reject.data.dataset import Rows
from lava_reject.data.images import in_memory
from lava_reject.data.setup import NIR_CHOICES, Setup
from lava_reject.data.sources import open_data
from lava_reject.errors import InputError
from lava_reject.logs import TraceSpec


def settled(model: TorchModel, setup: Setup, like: TraceSpec | None) -> tuple[TorchModel, Setup]:
    """`setup` comes first, then what the model was given, and then the traces `like`."""
    if setup.encoder is not None:
        raise InputError(
            "Inputs reach a PyTorch model as they are, so leave out the encoder. Put one in the "
            "model, or in the data set's transform."
        )
    if options := setup.only(*NIR_CHOICES).options():
        raise InputError(f"{options} is for NIR files. A PyTorch model runs as it is.")
    own = Setup(steps=model.steps, classes=model.classes).over(like.setup if like else None)
    chosen = setup.over(own if model.readout is None else replace(own, readout=None))
    if chosen.steps is None:
        raise InputError(
            "Say how many steps the model runs: from_torch(model, steps=N), or --steps."
        )
    readout = chosen.readout or model.readout
    return replace(model, steps=chosen.steps, readout=readout, classes=chosen.classes), chosen


def torch_job(
    model: TorchModel,
    data: Any,
    rows: Rows,
    download: bool,
    setup: Setup,
    like: TraceSpec | None,
    class_names: ClassNames | None,
) -> Job:
    model, chosen = settled(model, setup, like)
    if is_torch_data(data):
        loaded = read_torch(data, model.steps, rows)
    else:
        loaded = _arrays(open_data(data, chosen, download=download), rows, chosen)
    backend = TorchBackend(model, chosen, loaded.inputs)
    classes = backend.spec.classes
    names = output_names(class_names, classes) or (like.class_names if like else None)
    if names is None and is_torch_data(data) and len(loaded.class_names or ()) != classes:
        loaded = replace(loaded, class_names=None)
    taken = matched(loaded, names, classes)
    if setup.shift and not backend.spec.features:
        raise InputError("Shifted copies need features, and the model shows none.")
    shift = backend.shift(setup.shift or 0, taken.inputs.shape[1:])
    return Job(backend, taken, taken.inputs, shift, chosen.reading, None)


def _arrays(data: Dataset | Recordings, rows: Rows, setup: Setup) -> Dataset:
    """Data of our own kinds. Bytes that may be pixels need their scale."""
    if isinstance(data, Recordings):
        assert setup.steps is not None
        return data.framed((2, *(data.sensor or data.extent)), setup.steps, setup.dt).take(rows)
    data = in_memory(data.take(rows))
    some = np.asarray(data.inputs[:64])
    if setup.pixel_max is None and some.dtype == np.uint8 and some.max() > 127:
        raise InputError(
            "The inputs are bytes, and models are mostly trained on other scales. Pass "
            "--pixel-max 255 to divide them by 255, or --pixel-max 1 to leave them as they are."
        )
    return data

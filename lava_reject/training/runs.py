"""A whole training run: its checkpoints, the files that it writes, and its validation."""

import importlib.util
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.results import Result
from lava_reject.data import Dataset, row_ids
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.importers.sources import load_network
from lava_reject.logs import Traces
from lava_reject.network import DogEncoder, Network, save_network
from lava_reject.runtime.progress import progress
from lava_reject.storage import archive
from lava_reject.storage.writing import atomic
from lava_reject.training.checkpoint import FILE_NAME, Checkpoint, Checkpoints, DescentCheckpoint
from lava_reject.training.dcsnn import Trainer
from lava_reject.training.inputs import bare_network
from lava_reject.training.recipe import (
    AnyRecipe,
    Recipe,
    validation_split,
)

_MOST_HELD = 2**32  # Recordings are framed once if that takes no more bytes than this.


@dataclass(frozen=True, repr=False)
class Training(Result):
    """The trained network, and how its integer weights do on the validation rows."""

    network: Network
    samples: int
    validation_accuracy: float
    best_epoch: int


def network_files(recipe: AnyRecipe, output: Path) -> list[Path]:
    """What training will write, having checked that it can."""
    needs = {"vgg7": ("torch", "torch"), "slayer": ("lava.lib", "slayer")}.get(recipe.model)
    if needs and not all(map(importlib.util.find_spec, (needs[0].split(".")[0], needs[0]))):
        raise InputError(f"Training {recipe.model} needs lava-reject's extra {needs[1]!r}.")
    if output.suffix == ".net" and recipe.model == "slayer":
        return [output]
    if output.is_file() or output.suffix in (".net", ".nir"):
        raise InputError(f"{output} must be a folder. Only a SLAYER recipe writes a .net file.")
    return [output / "network.npz", *[output / "network.net"] * (recipe.model == "slayer")]


def train_dcsnn(
    recipe: Recipe, data: Dataset, folder: Path, seed: int, white: float | None
) -> Training:
    labels, images = np.asarray(data.labels), data.inputs.squeeze()
    if images.ndim != 3:
        raise InputError(f"A DCSNN trains on (samples, height, width); got {data.inputs.shape}.")
    images = DogEncoder().check(images, white)
    trainer, ids = Trainer(recipe, images, labels, seed), row_ids(images)
    folder.mkdir(parents=True, exist_ok=True)
    run = archive.digest((recipe.model_dump_json(), ids, labels, seed))
    checkpoints = Checkpoints(folder / FILE_NAME, Checkpoint(run))
    epochs = sum(section.epochs for section in recipe.hidden) + recipe.readout.epochs
    with checkpoints.saving_on_interrupt(), progress("Training", epochs) as advance:
        network = replace(
            trainer.run(checkpoints, advance), training_ids=ids, class_names=data.class_names
        )
    save_network(network, folder)
    return _finished(network, images, labels, trainer.validation, checkpoints)


def train_by_descent(
    recipe: Any,
    data: Dataset,
    output: Path,
    device: str,
    seed: int,
    white: float | None,
    durations: tuple[float, float] | None,
) -> Training:
    from lava_reject.training.descent import descend, find_device

    labels, frame = np.asarray(data.labels), bare_network(recipe, data)
    inputs = frame.prepare(data.inputs, white)
    if isinstance(inputs, LazyFrames) and np.prod(inputs.shape) <= _MOST_HELD:
        inputs = inputs.held()
    if recipe.model == "vgg7":
        from lava_reject.training.vgg import Vgg as Model
    else:
        from lava_reject.training.slayer import Slayer as Model  # type: ignore[assignment]
    model: Any = Model(recipe, frame, int(labels.max()) + 1, find_device(device), seed)
    ids, split = row_ids(inputs), validation_split(recipe, len(data), seed)
    one_file = output.suffix == ".net"
    path = output.with_suffix(f".{FILE_NAME}") if one_file else output / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    run = archive.digest((recipe.model_dump_json(), ids, labels, seed))
    checkpoints = Checkpoints(path, DescentCheckpoint(run))
    with checkpoints.saving_on_interrupt(), progress("Training", recipe.epochs) as advance:
        descend(model, recipe, inputs, labels, split, checkpoints, seed, advance)
    if recipe.model == "vgg7":
        network = replace(model.network(), training_ids=ids, class_names=data.class_names)
    else:
        file = output if one_file else output / "network.net"
        with atomic(file) as scratch:
            model.export(scratch, ids, data.class_names)
        network = load_network(file)
    if not one_file:
        network = replace(network, durations=durations)
        save_network(network, output)
    return _finished(network, inputs, labels, split[1], checkpoints)


def _finished(
    network: Network, inputs: Array, labels: Array, validation: Array, checkpoints: Checkpoints[Any]
) -> Training:
    checkpoints.path.unlink(missing_ok=True)
    traces = Traces.join(list(Simulator(network).stream(inputs[validation])))
    if traces.silent.all():
        warnings.warn(
            "No spike reaches the trained network's readout, so it has learnt nothing. "
            "Try a lower rate, or more steps.",
            stacklevel=1,
        )
    accuracy = float((traces.predicted == labels[validation]).mean())
    return Training(network, len(labels), accuracy, checkpoints.latest.best_epoch)

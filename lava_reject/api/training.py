"""`train`: from a recipe and labelled data to an integer network."""

import importlib.util
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject import archive
from lava_reject.arrays import Array, check_integer
from lava_reject.choices import Setup
from lava_reject.data import Data, Dataset, Recordings, load_data, row_ids
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.files import PathLike, atomic, check_output
from lava_reject.network import Layer, Network, Sparse, load_network, save_network
from lava_reject.network.imported import DEFAULT_STEPS, named_encoder
from lava_reject.progress import progress
from lava_reject.training.checkpoint import FILE_NAME, Checkpoint, Checkpoints, DescentCheckpoint
from lava_reject.training.dcsnn import Trainer
from lava_reject.training.recipe import AnyRecipe, Descent, Recipe, VggRecipe, load_recipe

_DIRECT_GAIN = 64
_MOST_HELD = 2**32  # Recordings are framed once if that takes no more bytes than this.


@dataclass(frozen=True)
class Training:
    """The trained network, and how its integer weights do on the validation rows."""

    network: Network
    samples: int
    validation_accuracy: float
    best_epoch: int


def train(
    recipe: AnyRecipe | PathLike,
    data: Data,
    output: PathLike,
    *,
    rows: slice | str | None = None,
    epochs: int | None = None,
    width: float | None = None,
    device: str = "auto",
    seed: int = 0,
    download: bool = False,
) -> Training:
    """Train a DCSNN, a VGG-7 or a SLAYER network, and write it into the folder `output`.

    A SLAYER network's `output` may be a `.net` file instead. `epochs` and `width` override the
    recipe's. A checkpoint is kept meanwhile, and the same call resumes from it, to the same result.
    """
    recipe = load_recipe(recipe, epochs=epochs, width=width)
    check_integer("seed", seed, 0)
    _check_output(recipe, Path(output), data)
    loaded = load_data(data, split="train", download=download)
    if isinstance(recipe, Descent):
        return _descend(recipe, _framed(recipe, loaded).take(rows), Path(output), device, seed)
    if isinstance(loaded, Recordings):
        raise InputError("A DCSNN trains on images, not on event recordings.")
    return _dcsnn(recipe, loaded.take(rows), Path(output), seed)


def _check_output(recipe: AnyRecipe, output: Path, data: Data) -> None:
    if output.suffix == ".net" and recipe.model == "slayer":
        check_output(output, data)
    elif output.is_file() or output.suffix in (".net", ".nir"):
        raise InputError(f"{output} must be a folder. Only a SLAYER recipe writes a .net file.")
    needs = {"vgg7": ("torch", "torch"), "slayer": ("lava.lib", "slayer")}.get(recipe.model)
    if needs and not all(map(importlib.util.find_spec, (needs[0].split(".")[0], needs[0]))):
        raise InputError(f"Training {recipe.model} needs lava-reject's extra {needs[1]!r}.")


def _labels(data: Dataset) -> Array:
    if data.labels is None or len(np.unique(data.labels)) < 2 or data.labels.max() >= len(data):
        raise InputError("Training needs labels, numbered from 0, of at least two classes.")
    return data.labels


def _dcsnn(recipe: Recipe, data: Dataset, folder: Path, seed: int) -> Training:
    labels, images = _labels(data), data.inputs.squeeze()
    if images.ndim != 3:
        raise InputError(f"A DCSNN trains on (samples, height, width); got {data.inputs.shape}.")
    trainer, ids = Trainer(recipe, images, labels, seed), row_ids(images)
    folder.mkdir(parents=True, exist_ok=True)
    run = archive.digest((recipe.model_dump_json(), ids, labels, seed))
    checkpoints = Checkpoints(folder / FILE_NAME, Checkpoint(run))
    epochs = sum(section.epochs for section in recipe.hidden) + recipe.readout.epochs
    with checkpoints.saving_on_interrupt(), progress("Training", epochs) as advance:
        network = replace(trainer.run(checkpoints, advance), training_ids=ids)
    save_network(network, folder)
    return _finished(network, images, labels, trainer.validation, checkpoints)


def _framed(recipe: Descent, data: Dataset | Recordings) -> Dataset:
    if isinstance(data, Dataset):
        return data
    size = recipe.size or data.sensor
    if recipe.steps is None or size is None:
        raise InputError("To frame these recordings, the recipe needs steps, and a size.")
    return data.framed((2, *size), recipe.steps)


def _frame(recipe: Any, data: Dataset) -> Network:
    """A network with the input, steps and encoder. Inputs of five axes have their own steps."""
    sample, vgg = data.inputs.shape[1:], isinstance(recipe, VggRecipe)
    timed = len(sample) == 4
    shape = sample[1:] if timed else (1, *sample) if len(sample) == 2 else sample
    if not timed and len(shape) == 3 and shape[2] <= 4 < shape[0]:
        shape = (shape[2], *shape[:2])
    if len(shape) not in (1, 3) or (len(shape) == 1 and (recipe.shift or recipe.mirror)):
        raise InputError(
            "This recipe trains on images, or on (samples, steps, channels, height, width); "
            f"got {data.inputs.shape}."
        )
    steps = sample[0] if timed else recipe.steps or DEFAULT_STEPS
    setup = Setup(recipe.encoder)
    encoder = None if timed and vgg else named_encoder(setup, _DIRECT_GAIN)
    layers = (Layer(Sparse.one_to_one(shape)),)
    return Network(shape, layers, steps, encoder=encoder, graded=vgg and (timed or setup.direct))


def _descend(recipe: Any, data: Dataset, output: Path, device: str, seed: int) -> Training:
    from lava_reject.training.descent import descend, find_device

    labels, frame = _labels(data), _frame(recipe, data)
    inputs = frame.prepare(data.inputs)
    if isinstance(inputs, LazyFrames) and np.prod(inputs.shape) <= _MOST_HELD:
        inputs = inputs.held()
    if recipe.model == "vgg7":
        from lava_reject.training.vgg import Vgg as Model
    else:
        from lava_reject.training.slayer import Slayer as Model  # type: ignore[assignment]
    model: Any = Model(recipe, frame, int(labels.max()) + 1, find_device(device), seed)
    ids, order = row_ids(inputs), np.random.default_rng(seed).permutation(len(data))
    held = min(max(1, round(len(order) * recipe.validation)), len(order) - 1)
    split = order[:-held], np.sort(order[-held:])
    one_file = output.suffix == ".net"
    path = output.with_suffix(f".{FILE_NAME}") if one_file else output / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    run = archive.digest((recipe.model_dump_json(), ids, labels, seed))
    checkpoints = Checkpoints(path, DescentCheckpoint(run))
    with checkpoints.saving_on_interrupt(), progress("Training", recipe.epochs) as advance:
        descend(model, recipe, inputs, labels, split, checkpoints, seed, advance)
    if recipe.model == "vgg7":
        network = replace(model.network(), training_ids=ids)
    else:
        file = output if one_file else output / "network.net"
        with atomic(file) as scratch:
            model.export(scratch, ids)
        network = load_network(file)
    if not one_file:
        save_network(network, output)
    return _finished(network, inputs, labels, split[1], checkpoints)


def _finished(
    network: Network, inputs: Array, labels: Array, validation: Array, checkpoints: Checkpoints[Any]
) -> Training:
    checkpoints.path.unlink(missing_ok=True)
    traces = Simulator(network).run(inputs[validation])
    if traces.silent.all():
        warnings.warn(
            "No spike reaches the trained network's readout, so it has learnt nothing. "
            "Try a lower rate, or more steps.",
            stacklevel=1,
        )
    accuracy = float((traces.predicted == labels[validation]).mean())
    return Training(network, len(labels), accuracy, checkpoints.latest.best_epoch)

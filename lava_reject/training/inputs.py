"""How a recipe takes its data."""

from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.data import Dataset, Recordings
from lava_reject.data.classes import matched
from lava_reject.data.dataset import Rows
from lava_reject.data.images import in_memory
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.imported import DEFAULT_STEPS, named_encoder
from lava_reject.network import Layer, Network, Sparse
from lava_reject.training.recipe import AnyRecipe, Descent, VggRecipe

_DIRECT_GAIN = 64


def training_set(
    recipe: AnyRecipe, data: Dataset | Recordings, rows: Rows, names: tuple[str, ...] | None
) -> Dataset:
    """Labelled `rows`, with a name for each output if the data or `names` give them."""
    taken = _framed(recipe, data).take(rows)
    taken = matched(taken, names, len(names)) if names else taken
    labels = taken.labels
    if labels is None or len(np.unique(labels)) < 2 or labels.max() >= len(labels):
        raise InputError("Training needs labels, numbered from 0, of at least two classes.")
    kept = (taken.class_names or ())[: labels.max() + 1]
    return in_memory(replace(taken, class_names=kept if len(kept) > labels.max() else None))


def _framed(recipe: AnyRecipe, data: Dataset | Recordings) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if not isinstance(recipe, Descent):
        raise InputError("A DCSNN trains on images, not on event recordings.")
    size = recipe.size or data.sensor
    if recipe.steps is None or size is None:
        raise InputError("To frame these recordings, the recipe needs steps, and a size.")
    return data.framed((2, *size), recipe.steps)


def bare_network(recipe: Any, data: Dataset) -> Network:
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

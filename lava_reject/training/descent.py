"""The training loop that ASF-BP and SLAYER share: Adam, validation and checkpoints."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch

from lava_reject.arguments.arrays import Array
from lava_reject.data.copies import shifted
from lava_reject.errors import InputError, RunError
from lava_reject.runtime.parallel import spans
from lava_reject.training.checkpoint import Checkpoints, DescentCheckpoint
from lava_reject.training.recipe import Descent


class Model(Protocol):
    """Inputs are rows of what `Network.prepare` returns."""

    module: torch.nn.Module

    def start(self, inputs: Array) -> None:
        """Set the first weights, given a batch."""

    def loss(
        self, inputs: Array, labels: Array, epoch: int, random: np.random.Generator
    ) -> torch.Tensor: ...

    def predict(self, inputs: Array) -> Array: ...


def find_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"PyTorch cannot use the device {name!r}: {reason}") from None


def descend(
    model: Model,
    recipe: Descent,
    inputs: Array,
    labels: Array,
    split: tuple[Array, Array],
    checkpoints: Checkpoints[DescentCheckpoint],
    seed: int,
    advance: Callable[[int], None],
) -> None:
    """Train from the latest checkpoint to the end, and leave the model at its best epoch."""
    (training, validation), state = split, checkpoints.latest
    model.start(inputs[np.sort(training[:64])])
    tensors = list(model.module.state_dict().values())
    learning = [tensor for tensor in model.module.parameters() if tensor.requires_grad]
    adam = torch.optim.Adam(learning, recipe.rate, weight_decay=recipe.weight_decay)
    if state.epoch:
        _load(tensors, state.tensors)
        moments = [dict(zip(_MOMENTS, map(torch.tensor, m), strict=True)) for m in state.moments]
        adam.load_state_dict({**adam.state_dict(), "state": dict(enumerate(moments))})
    advance(state.epoch)
    batches = spans(len(training), recipe.batch)
    for epoch in range(state.epoch, recipe.epochs):
        random = np.random.default_rng([seed, epoch + 1])
        order = random.permutation(training)
        for number, span in enumerate(batches):
            done = (epoch + number / len(batches)) / recipe.epochs
            factor = (1 + math.cos(math.pi * done)) / 2 if recipe.anneal else 1.0
            adam.param_groups[0]["lr"] = recipe.rate * factor
            batch = _moved(np.asarray(inputs[order[span]]), recipe, random)
            loss = model.loss(batch, labels[order[span]], epoch, random)
            if not loss.isfinite():
                raise RunError(f"The loss diverged in epoch {epoch + 1}. Lower the recipe's rate.")
            adam.zero_grad()
            loss.backward()
            adam.step()
        accuracy = float((model.predict(inputs[validation]) == labels[validation]).mean())
        kept = tuple(_arrays(adam.state[tensor][name] for name in _MOMENTS) for tensor in learning)
        state = replace(state, epoch=epoch + 1, tensors=_arrays(tensors), moments=kept)
        if accuracy >= state.best_accuracy:
            state = replace(state, best=state.tensors, best_accuracy=accuracy, best_epoch=epoch + 1)
        checkpoints.keep(state)
        advance(1)
    _load(tensors, state.best)


_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def _arrays(tensors: Any) -> tuple[Array, ...]:
    return tuple(tensor.detach().cpu().numpy().copy() for tensor in tensors)


def _load(tensors: list[torch.Tensor], arrays: tuple[Array, ...]) -> None:
    for tensor, array in zip(tensors, arrays, strict=True):
        tensor.copy_(torch.tensor(array))


def _moved(batch: Array, recipe: Descent, random: np.random.Generator) -> Array:
    """Shift and mirror each sample, over its last two axes."""
    if not (recipe.shift or recipe.mirror):
        return batch
    moved = np.zeros_like(batch)
    for old, new in zip(batch, moved, strict=True):
        if recipe.mirror and random.integers(2):
            old = old[..., ::-1]
        new[:] = shifted(old, *-random.integers(-recipe.shift, recipe.shift + 1, 2))
    return moved

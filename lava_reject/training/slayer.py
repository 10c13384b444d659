"""CUBA networks, trained by lava-dl's SLAYER and exported as NetX files."""

import contextlib
import itertools
import math
import multiprocessing
from pathlib import Path

import h5py
import numpy as np
import torch

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.importers.netx import OURS
from lava_reject.network import Network
from lava_reject.runtime.parallel import spans
from lava_reject.storage.schemas import VERSIONS
from lava_reject.training.recipe import SlayerRecipe

# Importing Lava fixes the start method, and raises if the caller has fixed it already.
_method = multiprocessing.get_start_method(allow_none=True)
multiprocessing.set_start_method(None, force=True)
try:
    with contextlib.redirect_stdout(None):  # It warns of a data set toolbox that we do not use.
        from lava.lib.dl import slayer
finally:
    multiprocessing.set_start_method(_method, force=True)

_WEIGHT_SCALE = 2


class Slayer:
    """`frame` is a network that has the input, steps and encoder, but not the layers."""

    def __init__(
        self, recipe: SlayerRecipe, frame: Network, classes: int, device: torch.device, seed: int
    ) -> None:
        self._recipe, self._frame, self._device, self._seed = recipe, frame, device, seed
        neuron = {
            name: getattr(recipe, name) for name in ("threshold", "current_decay", "voltage_decay")
        }
        neuron |= {"tau_grad": 0.03, "scale_grad": 3}
        # Our steps leave out the step that each of Lava's synapses takes.
        options = {"weight_scale": _WEIGHT_SCALE, "delay_shift": False}
        cuba, shape = slayer.block.cuba, frame.input_shape
        if recipe.channels and len(shape) != 3:
            raise InputError(f"Convolutions take (channels, height, width); the input is {shape}.")
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            blocks = [cuba.Input(delay_shift=False)]
            for channels in recipe.channels:
                blocks.append(cuba.Conv(neuron, shape[0], channels, 3, 2, 1, **options))
                shape = (channels, *((size + 1) // 2 for size in shape[1:]))
            if len(shape) == 3:
                blocks.append(cuba.Flatten())
            sizes = (math.prod(shape), *recipe.hidden, classes)
            for number, size in enumerate(itertools.pairwise(sizes)):
                delay = recipe.delays and number < len(recipe.hidden)
                blocks.append(cuba.Dense(neuron, *size, delay=delay, **options))
        self.module = torch.nn.Sequential(*blocks).to(device)
        self._error = slayer.loss.SpikeRate(*recipe.rates, reduction="sum").to(device)

    @torch.no_grad()
    def start(self, inputs: Array) -> None:
        """SLAYER settles its shapes, and draws its delays, in the first pass."""
        with torch.random.fork_rng([]):
            torch.manual_seed(self._seed)
            self._spikes(inputs)

    def loss(
        self, inputs: Array, labels: Array, epoch: int, random: np.random.Generator
    ) -> torch.Tensor:
        return self._error(self._spikes(inputs), torch.tensor(labels, device=self._device))

    @torch.no_grad()
    def predict(self, inputs: Array) -> Array:
        counts = (self._spikes(inputs[span]).sum(-1) for span in spans(len(inputs), 128))
        return torch.cat(list(counts)).argmax(1).cpu().numpy()

    def export(
        self, path: Path, training_ids: Array, class_names: tuple[str, ...] | None = None
    ) -> None:
        """Write a NetX file, with a group of our own that NetX does not read."""
        with h5py.File(path, "w") as file:
            for number, block in enumerate(self.module):
                block.export_hdf5(file.create_group(f"layer/{number}"))
            file["simulation/Ts"], file["simulation/tSample"] = 1, self._frame.steps
            file[f"{OURS}/format_version"] = VERSIONS["net group"]
            file[f"{OURS}/encoder"] = self._recipe.encoder
            file[f"{OURS}/training_ids"] = training_ids
            if class_names:
                file[f"{OURS}/class_names"] = class_names

    def _spikes(self, inputs: Array) -> torch.Tensor:
        frames = torch.tensor(self._frame.frames(inputs), device=self._device)
        return self.module(frames.movedim(1, -1).float().contiguous())

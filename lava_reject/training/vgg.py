"""VGG-7 and its learning rule, ASF-BP (Wu et al. 2021).

The integer network is simulated without gradients. One pass back through a time-free network, whose
activations are the spike totals, then gives the gradients. So what is trained is what is exported.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from lava_reject.arguments.arrays import Array
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.network import Conv, Dense, Layer, Network, Neuron, Pool
from lava_reject.network.neuron import MAX_THRESHOLD
from lava_reject.runtime.parallel import cores, in_threads, spans
from lava_reject.training import torch_engine
from lava_reject.training.recipe import VggRecipe

_MEAN = Layer(Pool(2, weight=64), Neuron(192))  # It fires above 0.75 of a full window.
_MAX = Layer(Pool(2), Neuron(0))
_PLAN = (64, 64, _MEAN, 128, 128, 256, _MAX, 1024)
_FINEST = 2**11  # The most that a threshold of 1 becomes, which leaves v room to fall.
_MOMENTUM = 0.1
_SHARPNESS = 8.0  # Cross-entropy reads outputs of about 0 to 1, times this.


class Vgg:
    """`frame` is a network that has the input, steps and encoder, but not the layers."""

    def __init__(
        self, recipe: VggRecipe, frame: Network, classes: int, device: torch.device, seed: int
    ) -> None:
        self._recipe, self._frame, self._device = recipe, frame, device
        # Real weights are for inputs of about 1. Were they smaller, Adam's steps would swamp them.
        self._gain = getattr(frame.encoder, "gain", 1)
        shape = frame.input_shape
        if len(shape) != 3 or min(shape[1:]) < 4:
            raise InputError(
                f"VGG-7 takes (channels, height, width) of at least 4 x 4; got {shape}."
            )
        random, weights = np.random.default_rng([seed, 0]), []
        for number, step in enumerate((*_PLAN, None)):
            if isinstance(step, Layer):
                shape = step.output_shape(shape)
                continue
            outputs = classes if step is None else max(1, round(step * recipe.width))
            dense = number >= len(_PLAN) - 1
            inputs = (math.prod(shape),) if dense else (shape[0], 3, 3)
            drawn = random.normal(0, math.sqrt(2 / math.prod(inputs)), (outputs, *inputs))
            weights.append(torch.tensor(drawn, dtype=torch.float32))
            shape = (outputs,) if dense else (outputs, *shape[1:])
        self.module = torch.nn.Module()
        self._weights = self.module.weights = torch.nn.ParameterList(weights)
        self.module.register_buffer("slopes", torch.zeros(len(_PLAN)))
        self.module.to(device)
        self._simulator: Simulator | None = None

    def network(self) -> Network:
        """The network as Loihi's integers. Each layer's largest weight becomes 127."""
        weights, layers = iter(self._weights), []
        for step in (*_PLAN, None):
            if isinstance(step, Layer):
                layers.append(step)
                continue
            real = next(weights).detach() / (1 if layers else self._gain)
            # The readout aims at 1 a step, and must hold several times that.
            finest = _FINEST if step else MAX_THRESHOLD // (4 * self._frame.steps)
            unit = max(1, min(finest, int(127 / max(float(real.abs().max()), 1e-9))))
            whole = (real * unit).round().clamp(-127, 127).to(torch.int8).cpu().numpy()
            synapse = Conv(whole, padding=1) if whole.ndim == 4 else Dense(whole)
            layers.append(Layer(synapse, Neuron(unit) if step else Neuron()))
        return replace(self._frame, layers=tuple(layers))

    @torch.no_grad()
    def start(self, inputs: Array) -> None:
        """Scale each layer in turn, so that spikes neither die out nor flood the network."""
        inputs, steps = np.asarray(inputs), self._frame.steps
        learning = [number for number, step in enumerate(_PLAN) if not isinstance(step, Layer)]
        for number, weight in zip(learning, self._weights, strict=False):
            for _ in range(6):
                rate = float(self._totals(inputs, steps)[number + 1].mean()) / steps
                weight *= min(max(self._recipe.activity / max(rate, 1e-9), 0.1), 10) ** 0.5
        self._weights[-1].mul_(0.1)

    def loss(
        self, inputs: Array, labels: Array, epoch: int, random: np.random.Generator
    ) -> torch.Tensor:
        steps = self._frame.steps
        if self._recipe.prefixes and epoch >= self._recipe.warm_up:
            steps = min(steps, int(random.choice(self._recipe.prefixes)))
        flow, *totals = self._totals(inputs, steps)
        flow = flow / self._gain
        weights, slopes, excess = iter(self._weights), self.module.slopes, flow.new_zeros(())
        for number, (step, spikes) in enumerate(zip(_PLAN, totals, strict=True)):
            if step is _MAX:
                flow = _Spiking.apply(F.max_pool2d(flow, 2), spikes, 1.0)
                continue
            if step is _MEAN:
                total = F.avg_pool2d(flow, 2)
            elif (weight := next(weights)).ndim == 4:
                total = F.conv2d(flow, weight, padding=1)
            else:
                total = F.linear(flow.flatten(1), weight)
            total = total.relu_()
            if self._recipe.restraint:
                excess = excess + self._recipe.restraint * total.square().mean() / steps**2
            slope = spikes.sum() / total.detach().sum().clamp(min=1e-9)
            slopes[number] += (slope - slopes[number]) * (_MOMENTUM if slopes[number] else 1.0)
            flow = _Spiking.apply(total, spikes, float(slopes[number]))
        outputs = F.linear(flow, next(weights)) / steps
        wanted = F.one_hot(torch.tensor(labels, device=self._device), outputs.shape[1]).float()
        if self._recipe.loss == "squared":
            return (outputs - wanted).square().sum(1).mean() + excess
        return F.cross_entropy(_SHARPNESS * outputs, wanted, label_smoothing=0.05) + excess

    def predict(self, inputs: Array) -> Array:
        network = self.network()
        if self._device.type == "cpu":
            return np.concatenate([batch.predicted for batch in Simulator(network).stream(inputs)])
        batches = (self._frames(inputs[span]) for span in spans(len(inputs), 128))
        sums = torch.cat([torch_engine.spike_totals(network, frames)[1] for frames in batches])
        return sums.argmax(1).cpu().numpy()

    def _frames(self, inputs: Array) -> torch.Tensor:
        return torch.tensor(self._frame.frames(inputs), device=self._device).float()

    def _totals(self, inputs: Array, steps: int) -> list[torch.Tensor]:
        """The spike totals of the input and of each hidden layer, over the first `steps`."""
        network = self.network()
        if self._device.type != "cpu":
            frames = self._frames(inputs)[:, :steps]
            return [frames.sum(1), *torch_engine.spike_totals(network, frames)[0]]
        simulator = self._simulator = Simulator(network, like=self._simulator)
        shapes = network.shapes[:-1]
        totals = [torch.empty(len(inputs), *shape[1:], shape[0]).movedim(-1, 1) for shape in shapes]

        def simulate(rows: slice) -> None:
            spikes = network.encode(inputs[rows]).first(steps)
            counts = [spikes.totals(shapes[0]), *simulator.spike_totals(spikes)]
            for total, count in zip(totals, counts, strict=False):
                total.numpy()[rows] = count

        list(in_threads(simulate, spans(len(inputs), -(-len(inputs) // cores()))))
        return totals


class _Spiking(torch.autograd.Function):
    """Gives the simulated spike totals, and passes gradients back with a layer's slope."""

    @staticmethod
    def forward(context: Any, total: torch.Tensor, spikes: torch.Tensor, slope: float) -> Any:
        context.slope = slope
        return spikes.view_as(spikes)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        return gradient * context.slope, None, None

"""Estimates, layer by layer, whether a network fits a target and behaves the same there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.hardware.chip_form import flushed_interval, reset_interval, within_ranges
from lava_reject.hardware.headroom import Peaks
from lava_reject.hardware.subtraction import check_reset
from lava_reject.hardware.target import Limits, Target
from lava_reject.network import Conv, Dense, Layer, Network, Pool
from lava_reject.network.inhibition import inhibitions
from lava_reject.network.neuron import MAX_THRESHOLD
from lava_reject.network.synapses import Shape, Synapse, loihi_encoding, pair

_REPORTED_HANG = (2, 58, 58)
_SCANT = 1.25  # With less headroom than this on some data, other data may well overflow.


@dataclass(frozen=True)
class Finding:
    """A `failure` stops a run on that target. The message names the layer and what to change."""

    failure: bool
    message: str


@dataclass(frozen=True)
class LayerFit:
    """Ranges are (least, most). Headroom is how many times larger u and v could be."""

    name: str
    kind: str
    shape: Shape
    cores: int | None
    chips: float | None
    weights: tuple[int, int]
    weight_exp: int
    vth: int
    du: tuple[int, int]
    dv: tuple[int, int]
    bias: tuple[int, int]
    delay: int
    worst_headroom: float
    observed_headroom: float | None


def describe(
    name: str, layer: Layer, before: Shape, limits: Limits | None, worst: Peaks, seen: Peaks | None
) -> LayerFit:
    synapse, neuron = layer.synapse, within_ranges(layer.neuron)
    cores = None if limits is None else layer_cores(layer, before, limits)
    extras = ["recurrent"] * (layer.recurrent is not None) + ["fire-once"] * neuron.fire_once
    extras += ["subtracting"] * neuron.subtracts
    return LayerFit(
        name=name,
        kind=", ".join([type(synapse).__name__, *extras]),
        shape=layer.output_shape(before),
        cores=cores,
        chips=None if cores is None or limits is None else cores / limits.cores_per_chip.value,
        weights=_span(synapse.weight if isinstance(synapse, Pool) else synapse.weights),
        weight_exp=getattr(synapse, "weight_exp", 0),
        vth=neuron.vth,
        du=_span(neuron.du),
        dv=_span(neuron.dv),
        bias=_span(neuron.bias_mant << neuron.bias_exp),
        delay=0 if layer.delays is None else int(layer.delays.max()),
        worst_headroom=worst.headroom,
        observed_headroom=seen.headroom if seen else None,
    )


def _span(values: Array | int) -> tuple[int, int]:
    return int(np.min(values)), int(np.max(values))


def layer_cores(layer: Layer, before: Shape, limits: Limits) -> int:
    """A core holds neurons of one layer, with all the synapses into them."""
    neurons = math.prod(layer.output_shape(before))
    memory = _memory(layer.synapse, neurons, layer.delays is not None, limits)
    memory += neurons * layer.neuron.fire_once / limits.sparse_weights_per_core.value
    if layer.recurrent is not None:
        memory += _memory(layer.recurrent, neurons, False, limits)
    return math.ceil(max(neurons / limits.neurons_per_core.value, memory))


def _memory(synapse: Synapse, neurons: int, delayed: bool, limits: Limits) -> float:
    """In cores. Lava's Conv has no delays, so a delayed one is listed synapse by synapse."""
    if isinstance(synapse, Dense):
        return synapse.weights.size / limits.dense_weights_per_core.value
    if isinstance(synapse, Conv) and not delayed:
        return synapse.weights.size / limits.conv_weights_per_core.value
    if isinstance(synapse, Conv):
        count = neurons * synapse.weights[0].size
    else:
        count = (
            neurons * math.prod(pair(synapse.size))
            if isinstance(synapse, Pool)
            else len(synapse.weights)
        )
    return count / limits.sparse_weights_per_core.value


def probe_layer(network: Network) -> Layer | None:
    """The silent integrators that a spiking readout needs beside it."""
    return network.integrating().layers[-1] if network.spiking else None


def findings(
    network: Network, target: Target, inputs: Array | None = None, labels: Array | None = None
) -> list[Finding]:
    """What stands in the way, but for overflows. Off a board, the chip's limits are warnings."""
    limits, found = target.limits, []
    if limits is None:
        return []
    try:
        check_reset(network, inputs, labels)
        inhibitions(network, inputs)
    except InputError as error:
        found.append(Finding(True, str(error)))
    of_chip = [*_size(network, limits), *_leaks(network)]
    for number, (layer, before) in enumerate(zip(network.layers, network.shapes, strict=False), 1):
        for finding in (*_ranges(layer, before, limits), *_unshown(layer, before, limits)):
            of_chip.append(replace(finding, message=f"Layer {number} {finding.message}"))
    if network.layers[-1].neuron.vth < MAX_THRESHOLD and not network.spiking:
        message = (
            f"Layer {len(network.layers)} is probed but can spike, and at a spike the chip reports "
            "v = 128 where the CPU reports 0. Use --readout spikes or --readout integrator."
        )
        of_chip.append(Finding(True, message))
    return found + [replace(one, failure=one.failure and target.on_chip) for one in of_chip]


def _size(network: Network, limits: Limits) -> Iterator[Finding]:
    each = [
        layer_cores(*both, limits) for both in zip(network.layers, network.shapes, strict=False)
    ]
    probe = probe_layer(network)
    needed = sum(each) + (layer_cores(probe, network.shapes[-2], limits) if probe else 0)
    if limits.chips and needed > (room := limits.chips.value * limits.cores_per_chip.value):
        largest = int(np.argmax(each))
        shape, chips = network.shapes[largest + 1], math.ceil(needed / limits.cores_per_chip.value)
        by_neurons = math.ceil(math.prod(shape) / limits.neurons_per_core.value) == each[largest]
        yield Finding(
            True,
            f"Layer {largest + 1} takes {each[largest]:,} of the {needed:,} cores needed, and the "
            f"board has {room:,}. Give it fewer {'neurons' if by_neurons else 'weights'}, or use a "
            f"board with {chips:,} chips.",
        )


def _leaks(network: Network) -> Iterator[Finding]:
    try:
        interval = flushed_interval(network)
    except InputError as error:
        yield Finding(True, str(error))
        return
    if interval > reset_interval(network):
        first = next(n for n, layer in enumerate(network.layers, 1) if layer.remembers)
        yield Finding(
            False,
            f"Layer {first} holds spikes over a reset, so on a chip each sample takes {interval} "
            "steps, to flush them out. Shorter or fewer delays would take less.",
        )


def _ranges(layer: Layer, before: Shape, limits: Limits) -> Iterator[Finding]:
    neuron = within_ranges(layer.neuron)
    for synapse in (layer.synapse, layer.recurrent):
        if synapse is None or isinstance(synapse, Pool):
            continue
        if (bits := loihi_encoding(synapse.weights, 0)[2]) > limits.weight_bits.value:
            yield Finding(
                True,
                f"needs {bits} bits for weights from {synapse.weights.min()} to "
                f"{synapse.weights.max()}, and the chip has {limits.weight_bits.value}. Round them "
                "to even values.",
            )
    if isinstance(layer.synapse, Dense) and math.prod(before) > limits.dense_weights_per_core.value:
        yield Finding(
            True,
            f"has {math.prod(before):,} inputs to each neuron, more than one core holds. Pool its "
            "input first.",
        )
    for name in ("du", "dv"):
        if np.ndim(decay := getattr(neuron, name)):
            yield Finding(
                True,
                f"has a {name} for each neuron, and Lava's LIF shares one on a chip. Train it with "
                "shared decays.",
            )
        elif decay > (most := limits.largest_decay.value):
            yield Finding(True, f"has {name} = {decay}, and the chip holds {most}. Set it to that.")
    if layer.delays is not None and layer.delays.max() > (most := limits.longest_delay.value):
        yield Finding(True, f"has a delay of {layer.delays.max()}. Shorten it to {most}.")


def _unshown(layer: Layer, before: Shape, limits: Limits) -> Iterator[Finding]:
    conv = layer.synapse
    if not isinstance(conv, Conv) or layer.delays is not None:
        return
    height, width = conv.weights.shape[2:]
    square = height == width and height % 2 and height <= limits.largest_shown_kernel.value
    odd = {
        f"a kernel of {height} x {width}": not square,
        f"a stride of {conv.stride}": max(pair(conv.stride)) > limits.largest_shown_stride.value,
        f"a dilation of {conv.dilation}": conv.dilation != 1,
        f"{conv.groups} groups": conv.groups > 1,
    }
    if parts := [name for name, present in odd.items() if present]:
        yield Finding(
            False,
            f"has {' and '.join(parts)}, which no public run shows on a chip. Try it with "
            "--self-test; if it fails, use 3 x 3 kernels or Conv.as_sparse.",
        )
    if before == _REPORTED_HANG:
        yield Finding(False, "has an input for which a user reported a hang. Try --self-test.")


def overflows(name: str, worst: Peaks, seen: Peaks | None, probed: bool) -> Iterator[Finding]:
    """Overflow on the data is a failure, and a chance of it a warning."""
    remedy = "Scale its weights down" + (
        ", or take fewer steps." if probed else ", with its threshold."
    )
    if seen is not None and seen.headroom < 1:
        part = "current u wraps" if seen.u > seen.v or not probed else "potential v overflows"
        yield Finding(True, f"{name}'s {part} on this data. {remedy}")
    elif seen is not None and seen.headroom < _SCANT:
        yield Finding(False, f"{name} comes within {seen.headroom:.2f}x of overflowing. {remedy}")
    elif seen is None and worst.headroom < 1:
        yield Finding(
            False, f"{name} could overflow on the worst input. Pass --data to see on yours."
        )

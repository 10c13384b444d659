"""Lays a network out as the flat tables that the kernels read.

Every input line and every neuron has a *slot*. A layer's slots run site by site (a site is a
pixel; a dense layer has one), and within a site channel by channel, padded to whole vectors. So
one spike adds a few contiguous *runs* of weights to contiguous slots.
"""

import math
from typing import NamedTuple

import numpy as np

from lava_reject.arrays import Array
from lava_reject.errors import InputError
from lava_reject.network import Conv, Dense, Layer, Network, Pool, Sparse
from lava_reject.network.latch import WRAP
from lava_reject.network.synapses import Shape, extremes, pair
from lava_reject.simd import LANES, aligned_zeros, padded

LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            "start",  # The layer's slots are start to stop.
            "stop",
            "sparse",  # Each of its runs is one synapse.
            "graded",
            "offset",  # A weight is its stored byte plus this.
            "left",  # The summed input is shifted left, then right.
            "right",
            "keep_u",  # Of 4096.
            "keep_v",
            "vth",
            "restless",
            "fire_once",
            "rising",  # See `_is_rising`.
            "first_spike",  # It is a `Pool` that passes each window's first spike.
        )
    ]
)


class Program(NamedTuple):
    layers: Array  # One LAYER record each.
    # For each slot: its first run, the end of its runs, its row of `weights`, and its synapses.
    fanout: Array
    runs: Array  # Target slot, offset into the row (if sparse, the weight), and length.
    weights: Array
    bias: Array  # For each slot.
    neurons: Array  # For each slot: its index within its layer, in torch's flattening order.


class _Wiring(NamedTuple):
    """One synapse's share of the tables, with offsets that start at zero."""

    fanout: Array
    runs: Array
    weights: Array


def grid(shape: Shape) -> tuple[int, int]:
    """The sites of a layer, and the slots at each."""
    return math.prod(shape[1:]), padded(shape[0])


def slots(shape: Shape) -> Array:
    """Each neuron's slot within its layer."""
    sites, width = grid(shape)
    return (np.arange(shape[0])[:, None] + width * np.arange(sites)).ravel()


def compile_program(network: Network) -> Program:
    """Build the tables."""
    shapes = network.shapes
    sizes = [math.prod(grid(shape)) for shape in shapes[1:]]
    # Layers start on a whole vector of the flags that mark touched vectors.
    bounds = np.cumsum(
        [0] + [LANES * padded(-(-n // LANES)) for n in [math.prod(shapes[0]), *sizes]]
    )
    layers = np.zeros(len(sizes), LAYER)
    fanout = np.zeros((bounds[-1], 4), np.int32)
    bias = aligned_zeros(bounds[-1], np.int32)
    neurons = np.zeros(bounds[-1], np.int32)
    sources = np.arange(math.prod(shapes[0]))
    neurons[sources] = sources
    runs: list[Array] = []
    weights: list[Array] = []
    for number, (layer, record) in enumerate(zip(network.layers, layers, strict=True)):
        before, shape, start = shapes[number], shapes[number + 1], bounds[number + 1]
        synapse, neuron = layer.synapse, layer.neuron
        graded = network.graded and number == 0
        if isinstance(synapse, Pool):
            first_spike = number and neuron.fire_once and synapse.weight > neuron.vth
            record["first_spike"] = first_spike and extremes(synapse, before)[0] < WRAP
            synapse = synapse.as_sparse(before)
        if isinstance(synapse, Conv):
            wiring, left, right = _conv(synapse, before, shape), 8, 8  # Lava keeps 24 bits.
        else:
            wiring = _dense(synapse) if isinstance(synapse, Dense) else _sparse(synapse, before)
            left, right = max(synapse.weight_exp, 0), max(-synapse.weight_exp, 0)
        stored, offset, shift = _as_bytes(wiring.weights)
        first_run, first_weight = sum(map(len, runs)), sum(map(len, weights))
        if first_weight + len(stored) >= 2**31:
            raise InputError(f"Layer {number + 1} takes the network past 2^31 stored weights.")
        fanout[sources] = wiring.fanout + np.array([first_run, first_run, first_weight, 0])
        runs.append(wiring.runs + np.array([start, 0, 0]))
        weights.append(stored)
        for name, value in {
            "start": start,
            "stop": start + sizes[number],
            "sparse": isinstance(synapse, Sparse),
            "graded": graded,
            "offset": offset,
            "left": left + shift,
            "right": right,
            "keep_u": 4095 - neuron.du,
            "keep_v": 4096 - neuron.dv,
            "vth": neuron.vth,
            "restless": neuron.restless,
            "fire_once": neuron.fire_once,
            "rising": not graded and left == right and _is_rising(layer, before),
        }.items():
            record[name] = value
        sources = start + slots(shape)
        bias[sources] = np.broadcast_to(neuron.bias_mant, shape).ravel() << neuron.bias_exp
        neurons[sources] = np.arange(len(sources))
    table = np.concatenate(weights, out=aligned_zeros(sum(map(len, weights)), np.int8))
    return Program(layers, fanout, np.concatenate(runs).astype(np.int32), table, bias, neurons)


def _is_rising(layer: Layer, before: Shape) -> bool:
    """Whether a layer fires once, on potentials that can only rise.

    Then all that matters is when a running sum of weights passes vth, and 16 bits can tell.
    """
    if not (layer.neuron.fire_once and isinstance(layer.synapse, Conv | Dense)):
        return False
    gain, loss = extremes(layer.synapse, before)
    return not loss and gain < WRAP and layer.neuron.vth < 2**15 - 1


def _as_bytes(weights: Array) -> tuple[Array, int, int]:
    """Bytes, an offset and a shift, with weights = (bytes + offset) << shift."""
    low, high = weights.min(initial=0), weights.max(initial=0)
    if low >= -128 and high <= 127:
        return weights.astype(np.int8), 0, 0
    offset, shift = (128, 0) if low == 0 else (-127, 0) if high == 0 else (0, 1)
    return ((weights >> shift) - offset).astype(np.int8), offset, shift


def _dense(synapse: Dense) -> _Wiring:
    outputs, inputs = synapse.weights.shape
    width = padded(outputs)
    fanout = np.array([0, 1, 0, outputs]) + np.arange(inputs)[:, None] * np.array([0, 0, width, 0])
    rows = np.pad(synapse.weights.T, ((0, 0), (0, width - outputs)))
    return _Wiring(fanout, np.array([[0, 0, width]]), rows.ravel())


def _sparse(synapse: Sparse, before: Shape) -> _Wiring:
    # Runs follow the order in which the source layer emits its spikes.
    place = np.argsort(np.argsort(slots(before)))
    order = np.argsort(place[synapse.sources], kind="stable")
    ends = np.searchsorted(place[synapse.sources][order], np.arange(len(place) + 1))
    fanout = np.column_stack([ends[place], ends[place + 1], 0 * place, np.diff(ends)[place]])
    targets = slots(synapse.shape)[synapse.targets[order]]
    runs = np.column_stack([targets, synapse.weights[order], np.ones_like(order)])
    return _Wiring(fanout, runs, np.zeros(0, np.int16))


def _conv(synapse: Conv, before: Shape, shape: Shape) -> _Wiring:
    outputs, inputs, *kernel = synapse.weights.shape
    width = padded(outputs)
    # With the kernel reversed, consecutive taps of a spike reach consecutive sites.
    rows = np.zeros((before[0], *kernel, width), np.int16)
    share = outputs // synapse.groups
    for group in range(synapse.groups):
        channels = slice(group * share, (group + 1) * share)
        part = synapse.weights[channels, :, ::-1, ::-1].transpose(1, 2, 3, 0)
        rows[group * inputs : (group + 1) * inputs, :, :, channels] = part

    def reach(axis: int) -> Array:
        """The output that each input position reaches by each reversed tap, or -1."""
        taps = np.arange(kernel[axis])[::-1] * pair(synapse.dilation)[axis]
        shifted = np.arange(before[axis + 1])[:, None] + pair(synapse.padding)[axis] - taps
        target, rest = np.divmod(shifted, pair(synapse.stride)[axis])
        return np.where((rest == 0) & (target >= 0) & (target < shape[axis + 1]), target, -1)

    down, across = reach(0), reach(1)
    y, x, tap_y, tap_x = np.nonzero((down >= 0)[:, None, :, None] & (across >= 0)[:, None])
    site, tap = y * before[2] + x, tap_y * kernel[1] + tap_x
    target = down[y, tap_y] * shape[2] + across[x, tap_x]
    joins = (np.diff(site) == 0) & (np.diff(tap) == 1) & (np.diff(target) == 1)
    heads = np.flatnonzero(np.r_[True, ~joins][: len(site)])
    runs = width * np.column_stack([target[heads], tap[heads], np.diff(np.r_[heads, len(site)])])
    ends = np.searchsorted(site[heads], np.arange(before[1] * before[2] + 1))
    row = np.arange(before[0])[:, None] * rows[0].size
    synapses = share * np.bincount(site, minlength=len(ends) - 1)
    fanout = np.stack(np.broadcast_arrays(ends[:-1], ends[1:], row, synapses), axis=-1)
    return _Wiring(fanout.reshape(-1, 4), runs, rows.ravel())

"""A real-valued layer as the flat tables that the kernel reads.

A layer's neurons lie in *slots*, with the channel as the last axis. So one spike adds to a few runs
of neighbouring slots.
"""

import math
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.importers.real import Firing, RealLayer
from lava_reject.network.matrices import tap_places
from lava_reject.network.synapses import Shape
from lava_reject.runtime.simd import aligned_zeros


class Wiring(NamedTuple):
    """A dense layer has only `matrix`, and any other all the rest."""

    matrix: Array  # (inputs, slots)
    weights: Array
    lines: Array  # For each input: its first run, its end, and offsets for slots and weights.
    runs: Array  # For each run: its first slot, its first weight, and its length.


class Neurons(NamedTuple):
    """The parameters of `RealLayer`, for each slot, and the numbers of its `Firing`."""

    keep_u: Array
    keep_v: Array
    bias: Array
    drift: Array
    v_reset: Array
    delays: Array
    bias_delays: Array
    recurrent: Array  # (sources, slots), or empty
    threshold: np.float32
    most: np.float32  # Spikes in a step.
    taken: np.float32
    taken_late: np.float32
    resets: bool
    refractory: bool


def slot_order(shape: Shape) -> Array:
    """The neuron in each slot, counted in torch's order."""
    return np.moveaxis(np.arange(math.prod(shape)).reshape(shape), 0, -1).ravel()


def neurons_of(layer: RealLayer) -> Neurons:
    shape, firing = layer.synapse.shape, layer.firing or Firing()

    def slotted(values: Array, dtype: type = np.float32) -> Array:
        return np.broadcast_to(values, shape).ravel()[slot_order(shape)].astype(dtype)

    one = np.float32(1)
    threshold = np.nextafter(one, np.float32(0)) if firing.at_threshold else one
    loop = np.zeros((0, 0)) if layer.recurrent is None else layer.recurrent.T
    return Neurons(
        slotted(layer.keep_u),
        slotted(layer.keep_v),
        slotted(layer.synapse.bias),
        slotted(layer.drift),
        slotted(layer.v_reset),
        slotted(layer.delays, np.int32),
        slotted(layer.bias_delays, np.int32),
        np.ascontiguousarray(loop, np.float32),
        threshold if layer.spiking else np.float32(np.inf),
        np.float32(2**15 - 1 if firing.several else 1),
        np.float32(firing.subtracts),
        np.float32(firing.subtracts_late),
        firing.resets,
        firing.refractory,
    )


def wiring_of(synapse: LinearMap, inputs: Array) -> Wiring:
    """`inputs` gives the input on each line, counted in torch's order."""
    matrix, weights = np.zeros((0, 0)), np.zeros(0)
    lines, runs = np.zeros((0, 4)), np.zeros((0, 3))
    if synapse.is_conv:
        weights, lines, runs = _convolution(synapse, inputs)
    elif isinstance(synapse.weights, np.ndarray):
        matrix = synapse.weights[slot_order(synapse.shape)].T[inputs]
    else:
        listed = synapse.weights.tocsr()[slot_order(synapse.shape)].T.tocsr()[inputs]
        weights, ends, places = listed.data, listed.indptr, np.arange(len(listed.data))
        lines = np.c_[ends[:-1], ends[1:], np.zeros((len(inputs), 2))]
        runs = np.c_[listed.indices, places, np.ones_like(places)]
    floats = aligned_zeros(matrix.shape, np.float32), aligned_zeros(weights.shape, np.float32)
    floats[0][:], floats[1][:] = matrix, weights
    return Wiring(*floats, *(np.ascontiguousarray(part, np.uint32) for part in (lines, runs)))


def _convolution(conv: LinearMap, inputs: Array) -> tuple[Array, Array, Array]:
    """All channels of a pixel share its runs, and all pixels of a channel its weights."""
    (outputs, fan_in, tall, wide), (_, height, width) = conv.weights.shape, conv.before
    each = outputs // conv.groups
    grouped = conv.weights.reshape(conv.groups, each, fan_in, tall, wide)
    weights = np.moveaxis(grouped, 1, -1)[..., ::-1, :]  # The next site takes the previous tap.
    geometry = (tall, wide), conv.stride, conv.padding, conv.dilation
    down, across = map(tap_places, conv.shape[1:], *geometry)
    inside = ((down >= 0) & (down < height))[:, None, :, None]
    y, x, tap_y, tap_x = np.nonzero(inside & ((across >= 0) & (across < width))[:, None])
    pixels = down[y, tap_y] * width + across[x, tap_x]
    taps = np.c_[pixels, (y * conv.shape[2] + x) * outputs, ((tap_y + 1) * wide - 1 - tap_x) * each]
    taps = taps[np.argsort(pixels, kind="stable")]
    firsts = np.flatnonzero((np.diff(taps, axis=0, prepend=-1) != (0, each, each)).any(axis=1))
    runs = np.c_[taps[firsts, 1:], np.diff(firsts, append=len(taps)) * each]
    ends = taps[firsts, 0].searchsorted(np.arange(height * width + 1))
    channel, pixel = np.divmod(inputs, height * width)
    offsets = channel // fan_in * each, channel * tall * wide * each
    return weights.ravel(), np.column_stack([ends[pixel], ends[pixel + 1], *offsets]), runs

"""Where each spike's weights go: the runs of one synapse.

Every input line and every neuron has a *slot*. A layer's slots run site by site (a site is a
pixel; a dense layer has one), and within a site channel by channel, padded to whole vectors. So
one spike adds a few contiguous *runs* of weights to contiguous slots.
"""

import math
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.network.synapses import Conv, Dense, Pool, Shape, Sparse, Synapse, pair
from lava_reject.runtime.simd import padded


class Wiring(NamedTuple):
    """One synapse's share of a program's tables, with offsets that start at zero."""

    fanout: Array
    runs: Array
    stored: int  # The length of its `weight_rows`.


def grid(shape: Shape) -> tuple[int, int]:
    """The sites of a layer, and the slots at each."""
    return math.prod(shape[1:]), padded(shape[0])


def slots(shape: Shape) -> Array:
    """Each neuron's slot within its layer."""
    sites, width = grid(shape)
    return (np.arange(shape[0])[:, None] + width * np.arange(sites)).ravel()


def wire(synapse: Synapse, before: Shape, shape: Shape) -> Wiring:
    """The runs from a layer shaped `before` to one of `shape`."""
    if isinstance(synapse, Conv):
        return _conv(synapse, before, shape)
    if isinstance(synapse, Dense):
        return _dense(synapse)
    return _sparse(synapse.as_sparse(before) if isinstance(synapse, Pool) else synapse, before)


def weight_rows(synapse: Synapse) -> Array:
    """The weights that its runs point into: a row for each input line or channel."""
    if not isinstance(synapse, Conv | Dense):
        return np.zeros(0, np.int16)
    outputs, inputs, *kernel = synapse.weights.shape
    groups = synapse.groups if isinstance(synapse, Conv) else 1
    rows = np.zeros((groups * inputs, *kernel, padded(outputs)), np.int16)
    # With the kernel reversed, consecutive taps of a spike reach consecutive sites.
    weights = np.flip(synapse.weights, tuple(range(2, 2 + len(kernel))))
    for group, part in enumerate(np.split(weights, groups)):
        channels = slice(group * len(part), (group + 1) * len(part))
        rows[group * inputs : (group + 1) * inputs, ..., channels] = np.moveaxis(part, 0, -1)
    return rows.ravel()


def _dense(synapse: Dense) -> Wiring:
    outputs, inputs = synapse.weights.shape
    width = padded(outputs)
    fanout = np.array([0, 1, 0, outputs]) + np.arange(inputs)[:, None] * np.array([0, 0, width, 0])
    return Wiring(fanout, np.array([[0, 0, width]]), inputs * width)


def _sparse(synapse: Sparse, before: Shape) -> Wiring:
    # Runs follow the order in which the source layer emits its spikes.
    place = np.argsort(np.argsort(slots(before)))
    order = np.argsort(place[synapse.sources], kind="stable")
    ends = np.searchsorted(place[synapse.sources][order], np.arange(len(place) + 1))
    fanout = np.column_stack([ends[place], ends[place + 1], 0 * place, np.diff(ends)[place]])
    targets = slots(synapse.shape)[synapse.targets[order]]
    runs = np.column_stack([targets, synapse.weights[order], np.ones_like(order)])
    return Wiring(fanout, runs, 0)


def _conv(synapse: Conv, before: Shape, shape: Shape) -> Wiring:
    outputs, _, *kernel = synapse.weights.shape
    width, share = padded(outputs), outputs // synapse.groups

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
    row = np.arange(before[0])[:, None] * math.prod(kernel) * width
    synapses = share * np.bincount(site, minlength=len(ends) - 1)
    fanout = np.stack(np.broadcast_arrays(ends[:-1], ends[1:], row, synapses), axis=-1)
    return Wiring(fanout.reshape(-1, 4), runs, before[0] * math.prod(kernel) * width)

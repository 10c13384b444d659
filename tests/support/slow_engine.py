"""The network's arithmetic in plain NumPy, as Lava's source states it."""

import numpy as np

from lava_reject.network import Conv, Dense, Neuron, Pool
from lava_reject.network.synapses import pair


def _conv(synapse, x, shape):
    (pad_y, pad_x), (down, across), (gap_y, gap_x) = map(
        pair, (synapse.padding, synapse.stride, synapse.dilation)
    )
    x = np.pad(x, ((0, 0), (pad_y, pad_y), (pad_x, pad_x)))
    out = np.zeros(shape, np.int64)
    outputs, inputs, height, width = synapse.weights.shape
    for o, y, k in np.ndindex(outputs, height, width):
        first = o // (outputs // synapse.groups) * inputs
        patch = x[first : first + inputs, y * gap_y :: down, k * gap_x :: across][
            :, : shape[1], : shape[2]
        ]
        out[o] += np.tensordot(synapse.weights[o, :, y, k].astype(np.int64), patch, 1)
    return (out + 2**23) % 2**24 - 2**23


def _input(synapse, x, shape):
    if isinstance(synapse, Conv):
        return _conv(synapse, x, shape)
    out = np.zeros(shape, np.int64)
    if isinstance(synapse, Pool):
        (height, width), (down, across) = pair(synapse.size), pair(synapse.stride)
        for y, k in np.ndindex(shape[1:]):
            out[:, y, k] = x[:, y * down : y * down + height, k * across : k * across + width].sum(
                (1, 2)
            )
        return out * synapse.weight
    if isinstance(synapse, Dense):
        out = synapse.weights @ x.ravel()
    else:
        np.add.at(out.ravel(), synapse.targets, synapse.weights * x.ravel()[synapse.sources])
    out = out.astype(np.int32)
    return out << synapse.weight_exp if synapse.weight_exp > 0 else out >> -synapse.weight_exp


def _decay(x, d):
    return np.sign(x) * (np.abs(x) * (4096 - d) >> 12)


def simulate(network, frames):
    """The probed v (steps, neurons), and the counts of spikes into the last synapse."""
    return simulate_all(network, frames)[:2]


def simulate_all(network, frames):
    """The same, and each layer's spikes."""
    signal = frames.astype(np.int64) if network.graded else (frames != 0).astype(np.int64)
    everything = []
    for layer, shape in zip(network.layers, network.shapes[1:], strict=True):
        counts = (signal != 0).sum(axis=0).ravel()
        sums = np.array([_input(layer.synapse, x, shape) for x in signal], np.int64)
        if layer.delays is not None:
            sent = np.arange(len(sums)).reshape(-1, *[1] * len(shape)) - layer.delays
            sent = np.broadcast_to(sent, sums.shape)
            sums = np.take_along_axis(sums, sent.clip(min=0), 0) * (sent >= 0)
        potentials, signal = _neurons(layer.neuron, sums, layer.recurrent)
        everything.append(signal)
    if network.spiking:
        potentials, _ = _neurons(Neuron(2**17), sums, None)
    return potentials, counts, everything


def _neurons(neuron, sums, recurrent):
    shape = sums.shape[1:]
    u, v, has_fired = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape, bool)
    spikes, potentials = [], []
    for total in sums:
        if recurrent is not None and spikes:
            total = total + _input(recurrent, spikes[-1].astype(np.int64), shape)
        u = (_decay(u, neuron.du + 1) + 64 * total).astype(np.int32).astype(np.int64)
        u = np.where(u > 2**23, u - 2**24, np.where(u <= -(2**23), u + 2**24, u))
        v = _decay(v, neuron.dv) + u + (neuron.bias_mant << neuron.bias_exp)
        v = v.clip(1 - 2**23, 2**23 - 1)
        above = v > 64 * neuron.vth
        v[above] = v[above] - 64 * neuron.vth if neuron.subtracts else 0
        spikes.append(above & ~has_fired)
        has_fired |= above & neuron.fire_once
        potentials.append(v.ravel())
    return np.array(potentials), np.array(spikes, np.int64)

"""The network's arithmetic in plain NumPy, as Lava's source states it."""

import numpy as np

from lava_reject.network import Conv, Dense, Pool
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
    """The readout's v (steps, neurons), and the counts of spikes into the last synapse."""
    signal = frames.astype(np.int64) if network.graded else (frames != 0).astype(np.int64)
    for layer, shape in zip(network.layers, network.shapes[1:], strict=True):
        neuron, counts = layer.neuron, (signal != 0).sum(axis=0).ravel()
        u, v, spent = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape, bool)
        spikes, potentials = [], []
        for x in signal:
            u = _decay(u, neuron.du + 1) + 64 * _input(layer.synapse, x, shape).astype(np.int64)
            u = u.astype(np.int32).astype(np.int64)
            u = np.where(u > 2**23, u - 2**24, np.where(u <= -(2**23), u + 2**24, u))
            v = (_decay(v, neuron.dv) + u + (neuron.bias_mant << neuron.bias_exp)).clip(
                1 - 2**23, 2**23 - 1
            )
            above = v > 64 * neuron.vth
            v[above] = 0
            spikes.append(above & ~spent)
            spent |= above & neuron.fire_once
            potentials.append(v.ravel())
        signal = np.array(spikes, np.int64)
    return np.array(potentials), counts

"""The engine on random networks of other kinds, and against the machine's own limit."""

import tempfile
from pathlib import Path

import numba
import numpy as np
import torch
from imported import peer_rate, recording_rate
from timing import best, heading, seconds, show_rates
from torch_peers import Plain

import lava_reject as lr
from lava_reject.network import Conv, Dense, Layer, Network, Neuron
from lava_reject.runtime.parallel import cores, in_threads
from lava_reject.runtime.simd import LANES, aligned_zeros, load_short, store

STEPS = 16
# The input's shape, the hidden layers' sizes or channels, the share that fires, and the samples.
KINDS = {
    "wide: 1,024-4,096-4,096-10, 10% fire": ((1024,), [4096] * 2, 0.1, 1024),
    "deep: 20 layers of 256, 10% fire": ((256,), [256] * 20, 0.1, 8192),
    "dense firing: 1,024-1,024-1,024-10, 50% fire": ((1024,), [1024] * 2, 0.5, 2048),
    "sparse firing: the same, 1% fire": ((1024,), [1024] * 2, 0.01, 16384),
    "conv: 4 layers of 64 x 16 x 16, 10% fire": ((2, 16, 16), [64] * 4, 0.1, 1024),
    "conv, dense firing: the same, 50% fire": ((2, 16, 16), [64] * 4, 0.5, 512),
}


def random_network(shape, sizes, firing, samples):
    """Each threshold is set so that about `firing` of its layer's neurons spike in a step."""
    random, layers, before = np.random.default_rng(0), [], shape[0]
    inputs = random.random((samples, STEPS, *shape), np.float32) < firing
    for size in sizes:
        weights = random.integers(-60, 61, (size, before, *[3] * (len(shape) - 1)))
        weights -= np.rint(weights.mean(axis=1, keepdims=True) - 0.5 * (firing > 0.3)).astype(int)
        synapse = Conv(weights, padding=1) if len(shape) == 3 else Dense(weights)
        low, high = 0, 2**13
        while high - low > 1:
            layer = Layer(synapse, Neuron((low + high) // 2, dv=1024))
            network = Network(shape, [*layers, layer], STEPS)
            rate = lr.Simulator(network).spike_totals(network.encode(inputs[:4]))[-1].mean() / STEPS
            low, high = (layer.neuron.vth, high) if rate > firing else (low, layer.neuron.vth)
        layers.append(layer)
        before = size
    readout = Layer(Dense(random.integers(-60, 61, (10, np.prod(network.shapes[-1])))))
    return Network(shape, [*layers, readout], STEPS), lr.Dataset(inputs)


@numba.njit(nogil=True)
def add_up(weights, turns, out):
    a = b = load_short(weights, 0)
    for _ in range(turns):
        for start in range(0, len(weights), 2 * LANES):
            a, b = a + load_short(weights, start), b + load_short(weights, start + LANES)
    store(out, 0, a + b)


def limit(size):
    """How many one-byte weights all cores can add in a second, streaming `size` of them."""
    weights = aligned_zeros(-(-size // (2 * LANES)) * 2 * LANES, np.int8)
    weights[:] = 1
    turns = 2**33 // len(weights)

    def add(_):
        add_up(weights, turns, np.zeros(LANES, np.int16))

    (taken,) = best(lambda: seconds(lambda: list(in_threads(add, range(cores())))), pick=min)
    return cores() * turns * len(weights) / taken


def against_the_limit(title, network, inputs):
    simulator = lr.Simulator(network)
    operations = simulator.run(inputs).operations.sum()
    (rate,) = best(lambda: operations / seconds(lambda: simulator.run(inputs)))
    size = simulator.program.weights.nbytes
    most = limit(size)
    cells = f"{size / 1e6:.2f} MB", f"{rate / 1e9:.1f}", f"{most / 1e9:.0f}", f"{rate / most:.0%}"
    return f"| {title} | {' | '.join(cells)} |"


def as_torch(frames):
    return torch.tensor(frames).transpose(0, 1).float()


def main(limits):
    """Print the table of speeds, and add a row to `limits` for each network."""
    with tempfile.TemporaryDirectory() as folder:
        for title, kind in KINDS.items():
            network, data = random_network(*kind)
            peer, few = Plain(network), data.inputs[: len(data) // 4]
            runs = (peer_rate(peer, as_torch, few, size) for size in (8, 32, 128))
            ours, *peers = best(recording_rate(network, data, Path(folder)), *runs, turns=2)
            show_rates(title.capitalize(), ours, max(peers), "PyTorch")
            limits.append(against_the_limit(title.split(":")[0].capitalize(), network, data.inputs))


if __name__ == "__main__":
    heading()
    main(rows := [])
    print(*rows, sep="\n")

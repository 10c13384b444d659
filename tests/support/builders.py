"""Random networks and logs, and other things that several tests need."""

import importlib.util
import math
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import lava_reject as lr
from lava_reject.backends.lava.availability import why_no_lava
from lava_reject.network import Conv, Dense, Layer, Network, Neuron, Pool, Sparse

needs_lava = pytest.mark.skipif(why_no_lava() is not None, reason=str(why_no_lava()))


def python(script, *args, **options):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def _weights(random, shape, small):
    kinds = ["positive", "even", "odd", "nine bits", "negative"]
    kind = random.choice(kinds, p=[0.35, 0.25, 0.25, 0.1, 0.05])
    low, high = {
        "positive": (0, 255),
        "even": (-256, 255),
        "odd": (-128, 127),
        "nine bits": (-256, 255),
        "negative": (-255, 0),
    }[kind]
    weights = random.integers(low, high + 1, shape) // (8 if small else 1)
    return weights & ~1 if kind == "even" else weights


def _synapse(random, shape, small):
    size = math.prod(shape)
    exponent = 0 if small else int(random.choice([0, 0, 0, -3, 2, 9]))
    kinds = ["conv", "conv", "pool", "dense", "sparse"] if len(shape) == 3 else ["dense", "sparse"]
    kind = random.choice(kinds)

    def two(low, highs):
        return tuple(int(random.integers(low, high + 1)) for high in highs)

    if kind == "dense":
        return Dense(_weights(random, (random.choice([3, 8, 33, 140]), size), small), exponent)
    if kind == "sparse":
        out = (3, 2, 4) if random.random() < 0.5 else (37,)
        joined = random.random((math.prod(out), size)) < 0.3
        joined[0, 0] = True
        targets, sources = np.nonzero(joined)
        return Sparse(_weights(random, len(sources), small), sources, targets, out, exponent)
    if kind == "pool":
        return Pool(two(1, np.minimum(shape[1:], 3)), two(1, (2, 2)), int(random.choice([1, 50])))
    groups = 2 if shape[0] % 2 == 0 and random.random() < 0.3 else 1
    padding, dilation = two(0, (2, 2)), two(1, (2, 2))
    room = (np.array(shape[1:]) + 2 * np.array(padding) - 1) // dilation + 1
    outputs = groups * int(random.choice([2, 3, 35]) if shape[0] < 9 else 3)
    weights = _weights(random, (outputs, shape[0] // groups, *two(1, np.minimum(room, 3))), small)
    return Conv(weights, two(1, (2, 2)) if random.random() < 0.4 else 1, padding, dilation, groups)


def _neuron(random, shape, stock):
    vth = int(random.choice([0, 20, 200, 1000]))
    subtracts = not stock and bool(random.random() < 0.4)
    if random.random() < 0.35:
        return Neuron(vth, subtracts=subtracts)
    bias = random.integers(-300, 600, shape) if random.random() < 0.5 else 0
    du, dv = (int(random.choice(options)) for options in ([-1, 0, 409, 3000, 4095], [0, 410, 4096]))
    if random.random() < 0.25:
        du, dv = random.integers(4096, size=(2, *shape))
    return Neuron(vth, du, dv, bias, int(random.integers(8)), subtracts=subtracts)


def random_network(seed, stock=True):
    """A small network and inputs for it. Unless `stock`, the stock graph may refuse it."""
    random = np.random.default_rng(seed)
    shape = input_shape = (int(random.choice([1, 2, 4])), 5, 4) if random.random() < 0.7 else (150,)
    steps, graded = int(random.integers(2, 9)), bool(random.random() < 0.3)
    layers, depth = [], int(random.integers(1, 5))
    for number in range(depth):
        once = (
            number < depth - 1 and random.random() < 0.5 and not (stock and graded and not number)
        )
        synapse = _synapse(random, shape, small=once and stock)
        shape = synapse.output_shape(shape)
        if once:
            neuron = Neuron(
                0 if isinstance(synapse, Pool) else int(random.choice([10, 150])), fire_once=True
            )
        else:
            neuron = (
                Neuron()
                if number == depth - 1 and random.random() < 0.6
                else _neuron(random, shape, stock)
            )
        loop = delays = None
        if not once and len(shape) == 1 and random.random() < 0.25:
            loop = Dense(_weights(random, shape * 2, False), int(random.choice([0, 0, -2, 1])))
        if not once and random.random() < 0.2:
            delays = random.integers(random.choice([2, 4, 12]), size=shape)
        layers.append(Layer(synapse, neuron, loop, delays))
    classes = random.permutation(shape[0]) % min(shape[0], 3)
    spiking = bool(neuron.vth <= 1000 and random.random() < 0.7)
    network = Network(input_shape, layers, steps, classes, graded=graded, spiking=spiking)
    size = (5, steps, *input_shape)
    values = random.integers(-1, 3, size) * random.choice([1, 40, 15000])
    return network, values * (random.random(size) < random.choice([0.1, 0.5, 1]))


def toy_task(samples, seed=0):
    """A pooled network that sums noisy evidence for three classes, and data for it."""
    random = np.random.default_rng(seed)
    fixed = np.random.default_rng(99)
    hidden = fixed.integers(0, 30, (24, 12)) + 60 * (
        np.arange(24)[:, None] % 3 == np.arange(12) % 3
    )
    readout = fixed.integers(0, 30, (12, 24)) + 25 * (
        np.arange(12)[:, None] // 4 == np.arange(24) % 3
    )
    layers = [Layer(Dense(hidden), Neuron(150, dv=300)), Layer(Dense(readout))]
    network = Network((12,), layers, 8, classes=np.arange(12) // 4)
    labels = random.integers(3, size=samples)
    rates = 0.2 + random.uniform(0.05, 0.6, (samples, 1)) * (np.arange(12) % 3 == labels[:, None])
    return network, lr.Dataset(random.random((samples, 8, 12)) < rates[:, None], labels)


def walk(samples=600, steps=6, classes=3, seed=0, drift=0.8):
    """Potentials that drift toward the label, and the labels."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=samples)
    moves = random.normal(size=(samples, steps, classes)) + drift * np.eye(classes)[labels][:, None]
    return np.rint(8 * moves.cumsum(axis=1)), labels


def log_with(margins, wrong, **more):
    """A one-step log with exactly these margins and errors."""
    margins = np.asarray(margins, float)
    potentials = np.column_stack([margins + 1, np.ones(len(margins))])
    return lr.ProbeLog.from_arrays(potentials, np.asarray(wrong, int), **more)


def needs(module):
    present = importlib.util.find_spec(module.split(".")[0]) and importlib.util.find_spec(module)
    return pytest.mark.skipif(not present, reason=f"{module} is not installed")

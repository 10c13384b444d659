"""The target `float` against plain NumPy, whole and a step at a time."""

import nir
import numpy as np
import pytest
from nir_exports import full, graph

import lava_reject as lr
from lava_reject.backends.targets import local_backend
from lava_reject.data.setup import Setup
from lava_reject.importers.sources import open_network

STEPS = 9


def random_graph(random):
    """Convolutions of any geometry, pooling, a loop and delays, with two outputs for each class."""
    groups, stride, padding, dilation = random.integers([1, 1, 0, 1], [3, 3, 2, 3]).tolist()
    kernel, bias = random.normal(0.2, 0.5, (4, 2 // groups, 2, 3)), random.normal(0, 0.1, 4)
    neurons = full(1, nir.LIF, tau=4, r=1, v_leak=0, v_threshold=0.3)
    nodes = [nir.Conv2d((7, 8), kernel, stride, padding, dilation, groups, bias), neurons]
    if random.random() < 0.5:
        nodes += [nir.SumPool2d(*np.array([[2, 2], [1, 1], [0, 0]])), neurons]
    if random.random() < 0.3:
        return graph([2, 7, 8], *nodes)
    size = np.prod(opened(graph([2, 7, 8], *nodes), "direct").network.shapes[-1])
    loop = nir.Linear(random.normal(size=(4, 4)))
    last = graph([4], neurons, more=[("0", "back"), ("back", "0")], back=loop)
    delay = nir.Delay(random.integers(3, size=4) * 1.0)
    return graph([2, 7, 8], *nodes, nir.Linear(random.normal(size=(4, size))), delay, last)


def opened(built, encoder):
    return open_network(built, Setup(encoder, STEPS, framework="sinabs", classes=2, floating=True))


def plainly(layer, inputs):
    """The spikes of one sample, shaped (steps, neurons)."""
    keep, bias, delays = (
        np.broadcast_to(part, layer.synapse.shape).ravel()
        for part in (layer.keep_v, layer.synapse.bias, layer.delays)
    )
    sums, v, spikes = (layer.synapse.matrix @ inputs.T).T, 0, [0 * bias]
    for step in range(STEPS):
        v = keep * v + sums[step - delays, np.arange(len(bias))] * (step >= delays) + bias
        v += 0 if layer.recurrent is None else layer.recurrent @ spikes[-1]
        spikes.append(np.floor(v).clip(0))
        v -= spikes[-1]
    return np.array(spikes[1:])


@pytest.mark.parametrize("seed", range(12))
def test_it_gives_the_plain_equations_spikes_whole_or_in_steps(seed):
    random = np.random.default_rng(seed)
    source = opened(random_graph(random), "direct" if seed % 2 else "rate")
    backend = local_backend(source)
    images = backend.prepare(random.integers(0, 256, (6, 2, 7, 8), np.uint8))
    whole, batch = backend.simulate(images), backend.start(images)
    for row, image in enumerate(images):
        frames = [image / 255] * STEPS if seed % 2 else source.network.frames(image[None])[0]
        signals = [np.reshape(frames, (STEPS, -1))]
        for layer in source.original:
            signals.append(plainly(layer, signals[-1]))
        counts = signals[-1].reshape(STEPS, 2, -1).sum(axis=2).cumsum(axis=0)
        assert np.array_equal(whole.spike_counts[row], counts)
        entering = signals[-2] if len(signals) > 2 else signals[0] != 0
        assert np.array_equal(whole.features[row], entering.sum(axis=0))
    assert whole.spike_counts.any()
    for step in range(STEPS):
        batch.advance(np.arange(6) if step < 4 else np.array([1, 4]), step)
    for name, array in whole[[1, 4]].arrays().items():
        assert np.array_equal(getattr(batch.traces, name)[[1, 4]], array), name
    assert not batch.traces.operations[0, 4:].any()


def test_a_log_keeps_counts_far_above_the_steps(tmp_path):
    built = graph([2], nir.Linear(np.diag([100.0, 50])), full(2, nir.IF, r=1, v_threshold=1))
    data, options = lr.Dataset(np.ones((3, 3, 2))), {"framework": "sinabs", "target": "float"}
    log = lr.ProbeLog.open(lr.record(built, data, tmp_path / "l.h5", **options).log)
    assert log.read().spike_counts[0, -1].tolist() == [300, 150]
    assert log.spec.fingerprint

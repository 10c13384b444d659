"""A backend that stays open, and is fed a sample at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest
from builders import needs_lava, toy_task

import lava_reject as lr
from lava_reject.backends.lava import backend as lava_backend
from lava_reject.network.encoders import RateEncoder

TARGETS = ["fast", *(pytest.param(name, marks=needs_lava) for name in ("lava-cpu", "loihi2-sim"))]


def processes():
    """Those that were forked from this one. Python's resource tracker is not."""
    me = psutil.Process()
    return {child.pid for child in me.children() if child.cmdline() == me.cmdline()}


@pytest.mark.parametrize("early_exit", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_one_runtime_serves_every_call(tmp_path, target, early_exit):
    network, data = toy_task(2000)
    log = lr.record(network, data, tmp_path / "l.h5").log
    policy = lr.calibrate(log, risk=0.1, early_exit=early_exit).policy
    inputs, decider, before = toy_task(20, seed=1)[1].inputs, policy.decider(), processes()
    offline, live, running = lr.Simulator(network).run(inputs), [], []
    with lr.open_backend(network, target, policy=policy) as backend:
        for batch in np.split(inputs, [1, 2, 3, 10, 11]):
            live += backend.decide(batch, decider)
            running.append(processes())
        for row in (3, 4):
            alone = backend.run(inputs[row : row + 1])
            assert np.array_equal(alone.potentials[0], offline.potentials[row])
            assert np.array_equal(alone.features[0], offline.features[row])
    assert live == list(policy.decide(offline))
    assert (decider.samples, decider.watched) == (20, 20)
    assert all(now == running[0] for now in running)
    assert len(running[0] - before) == (target != "fast")
    assert processes() == before


@needs_lava
@pytest.mark.parametrize("target", ["lava-cpu", "loihi2-sim"])
def test_a_long_job_goes_in_parts_and_a_broken_one_starts_afresh(monkeypatch, target):
    monkeypatch.setattr(lava_backend, "_REQUEST_VALUES", 300)
    network, data = toy_task(10)
    expected = lr.Simulator(network).run(data.inputs).potentials
    with lr.open_backend(network, target) as backend:
        batches = backend.traces(backend.prepare(data.inputs))
        next(batches)
        batches.close()
        assert np.array_equal(backend.run(data.inputs).potentials, expected)


@needs_lava
def test_threads_get_their_own_decisions_from_one_runtime(tmp_path):
    network, data = toy_task(300)
    policy = lr.calibrate(lr.record(network, data, tmp_path / "l.h5").log, coverage=0.7).policy

    def decide(row):
        return backend.decide(data.inputs[row : row + 1], policy.decider(watch=False))[0]

    with lr.open_backend(network, "lava-cpu") as backend:
        decide(0)
        running = processes()
        with ThreadPoolExecutor(3) as pool:
            live = list(pool.map(decide, range(30)))
        assert processes() == running
    assert live == list(policy.decide(lr.Simulator(network).run(data.inputs[:30])))


def test_a_dark_image_alone_is_read_as_it_is_among_bright_ones():
    network = replace(toy_task(1)[0], encoder=RateEncoder())
    images = np.random.default_rng(0).integers(0, 256, (2, *network.input_shape), np.uint8)
    images[0] = 1
    among = lr.Simulator(network).run(images).potentials[:1]
    assert np.array_equal(lr.open_backend(network).run(images[:1]).potentials, among)
    backend = lr.open_backend(network, pixel_max=255)
    assert np.array_equal(backend.run(images[:1].astype(float)).potentials, among)


def test_a_call_that_is_refused_leaves_the_decider_as_it_was(tmp_path):
    network, data = toy_task(2000)
    policy = lr.calibrate(lr.record(network, data, tmp_path / "l.h5").log, risk=0.1).policy
    backend, decider = lr.open_backend(network), policy.decider()
    with pytest.raises(lr.InputError, match=r"policy.decider\(\) gives; got a Policy"):
        backend.decide(data.inputs[:1], policy)
    with pytest.raises(lr.InputError, match=r"shaped \(samples, ...\)"):
        backend.decide(data.inputs[:0], decider)
    assert decider.samples == 0

"""The three targets against each other. `loihi2-sim` is Lava's own fixed-point models."""

import numpy as np
import pytest
from builders import needs_lava, random_network, toy_task
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.network.inhibition import inhibitions
from lava_reject.scores import registry

pytestmark = needs_lava
NAMES = [name for name in registry.NAMES if name != "consistency"]  # See test_consistency.
LAVA = ("lava-cpu", "loihi2-sim")


@pytest.fixture(scope="module", autouse=True)
def import_lava_once():
    """Forked runs inherit it, which saves half a second each."""
    import multiprocessing

    multiprocessing.set_start_method(None, force=True)
    import lava_reject.backends.lava.graph
    import lava_reject.processes.stock  # noqa: F401


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("targets")


def assert_same_traces(network, inputs, target, folder):
    log = lr.ProbeLog.open(
        lr.record(network, lr.Dataset(inputs), folder / "log.h5", target=target).log
    )
    expected = lr.Simulator(network).run(inputs)
    assert log.target == target
    assert log.spec.features == expected.spec.features
    for name, array in log.read().arrays().items():
        assert np.array_equal(array, getattr(expected, name)), name


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_random_networks_give_identical_traces(folder, seed):
    network, inputs = random_network(seed)
    assume(network.classes.max() > 0)
    try:
        inhibitions(network, inputs)
    except lr.InputError:
        assume(False)
    for target in LAVA:  # The last sample is the first again, now after others.
        assert_same_traces(network, inputs[[0, 3, 1, 0]], target, folder)


@pytest.mark.parametrize(("target", "count"), [("lava-cpu", 200), ("loihi2-sim", 2)])
def test_consecutive_digits_give_identical_traces(dcsnn, digits, folder, target, count):
    assert_same_traces(dcsnn, digits.inputs[:count], target, folder)


@pytest.mark.parametrize("target", ["fast", *LAVA])
def test_a_trace_is_the_same_alone_after_another_and_shuffled(folder, target):
    network, data = toy_task(6)

    def traces(rows):
        log = lr.record(
            network, lr.Dataset(data.inputs[rows]), folder / "order.h5", target=target
        ).log
        return lr.ProbeLog.open(log).read().potentials[rows.index(2)]

    assert np.array_equal(traces([2]), traces([1, 2]))
    assert np.array_equal(traces([2]), traces([5, 0, 3, 2, 1, 4]))


@pytest.fixture(scope="module")
def toy(folder):
    network, data = toy_task(3000)
    inputs = data.inputs[:40].copy()
    inputs[7] = 0
    return network, lr.record(network, data, folder / "toy.h5").log, lr.Dataset(inputs)


@pytest.mark.parametrize("score", NAMES)
@pytest.mark.parametrize("early_exit", [False, True])
def test_live_decisions_equal_offline_ones(toy, score, early_exit):
    network, log, data = toy
    goal = {"risk": 0.1, "early_exit": True} if early_exit else {"coverage": 0.7}
    policy = lr.calibrate(log, score=score, budget=200, **goal).policy
    offline = policy.decide(lr.Simulator(network).run(data.inputs))
    assert offline[7].reason == lr.Reason.SILENT
    assert (len(set(offline.step)) > 1) == early_exit
    for target in ("fast", *LAVA):
        assert lr.run(network, data, policy, target=target).decisions == offline, target


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(NAMES))
def test_live_decisions_equal_offline_ones_on_random_networks(folder, seed, score):
    network, inputs = random_network(seed)
    simulator = lr.Simulator(network)
    assume(simulator.spec.pooled and simulator.spec.classes > 1)
    try:
        inhibitions(network, inputs)
    except lr.InputError:
        assume(False)
    log = lr.record(network, lr.Dataset(inputs, [0, 1, 0, 1, 1]), folder / "random.h5").log
    policy = lr.calibrate(log, coverage=0.5, score=score, budget=20).policy
    for target in LAVA:
        live = lr.run(network, lr.Dataset(inputs), policy, target=target)
        assert live.decisions == lr.evaluate(log, policy).decisions


@pytest.mark.parametrize("score", NAMES)
def test_live_decisions_on_real_digits(dcsnn, digits, mnist_log, score):
    policy = lr.calibrate(mnist_log, coverage=0.8, score=score, budget=100, rows="8000:").policy
    assert lr.run(dcsnn, digits, policy, rows=":100").decisions == policy.decide(
        mnist_log.read(slice(100))
    )


@pytest.mark.parametrize(("target", "count"), [("lava-cpu", 200), ("loihi2-sim", 2)])
def test_early_exit_on_real_digits(dcsnn, digits, mnist_log, target, count):
    policy = lr.calibrate(mnist_log, risk="1%", early_exit=True, rows="2000:").policy
    live = lr.run(dcsnn, digits, policy, target=target, rows=f":{count}")
    assert live.decisions == policy.decide(mnist_log.read(slice(count)))
    assert live.mean_steps < 12

"""A `Decider` that is fed step by step, against offline decisions."""

import numpy as np
import pytest
from builders import needs, toy_task, walk
from hypothesis import given, settings
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.scores import registry

arrays = lr.ProbeLog.from_arrays
NAMES = [name for name in registry.NAMES if name != "consistency"]  # See test_consistency.


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A log; and other samples' traces, with what every neuron did in each step."""
    network, data = toy_task(2000)
    log = lr.record(network, data, tmp_path_factory.mktemp("toy") / "toy.h5").log
    inputs = toy_task(60, seed=1)[1].inputs
    inputs[7] = 0
    prefixes = (lr.Network((12,), network.layers, n) for n in range(1, 9))
    runs = [lr.Simulator(one).run(inputs[:, : one.steps]) for one in prefixes]
    hidden = np.diff([run.features.astype(int) for run in runs], axis=0, prepend=0).swapaxes(0, 1)
    return log, lr.Simulator(network).run(inputs), runs[-1].potentials, hidden


def one_by_one(decider, *steps):
    """`steps` are shaped (samples, steps, ...), or are None."""
    given, made = next(part for part in steps if part is not None), []
    for row, step in np.ndindex(given.shape[:2]):
        if len(made) == row:
            decision = decider.step(*(None if part is None else part[row, step] for part in steps))
            made += [decision] * (decision is not None)
    return made


def in_lanes(decider, lanes, potentials, features, random):
    """Each lane takes the next sample when it is free, and sits out some steps."""
    made, sample, step, started = {}, np.full(lanes, -1), np.zeros(lanes, int), 0
    while len(made) < len(potentials):
        free = np.flatnonzero((sample < 0) & (random.random(lanes) < 0.7))
        free = free[: len(potentials) - started]
        running = np.flatnonzero((sample >= 0) & (random.random(lanes) < 0.7))
        sample[free], step[free] = started + np.arange(len(free)), 0
        started, active = started + len(free), np.r_[free, running]
        now = sample[active], step[active]
        done = decider.step_batch(potentials[now], features=features[now], lanes=active)
        assert np.array_equal(done.samples, sample[done.lanes])
        made |= dict(zip(done.samples.tolist(), done.decisions, strict=True))
        step[active] += 1
        sample[done.lanes] = -1
    return [made[row] for row in range(len(made))]


@pytest.mark.parametrize("score", NAMES)
@pytest.mark.parametrize("early_exit", [False, True])
def test_step_by_step_equals_offline(toy, score, early_exit):
    log, traces, neurons, hidden = toy
    goal = {"risk": 0.1, "early_exit": True} if early_exit else {"coverage": 0.7}
    policy = lr.calibrate(log, score=score, budget=50, **goal).policy
    offline = list(policy.decide(traces))
    assert (len({decision.step for decision in offline}) > 1) == early_exit
    assert one_by_one(policy.decider(), neurons, None, hidden) == offline
    assert list(policy.decide(neurons, features=hidden.sum(axis=1))) == offline
    assert in_lanes(policy.decider(7), 7, neurons, hidden, np.random.default_rng(0)) == offline


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_spikes_with_or_without_potentials(seed, with_potentials, early_exit):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=900)
    spikes = random.random((900, 6, 3)) < 0.2 + 0.6 * np.eye(3)[labels][:, None]
    potentials = random.normal(spikes, 0.5).astype(np.float32) if with_potentials else None
    log = arrays(potentials, labels, spikes=spikes)
    policy = lr.calibrate(log, risk=0.15, early_exit=early_exit, score="fused").policy
    some = None if potentials is None else potentials[:40], spikes[:40]
    assert (
        one_by_one(policy.decider(), *some)
        == list(policy.decide(*some))
        == list(policy.decide(log))[:40]
    )
    with pytest.raises(lr.InputError, match="pass them as spikes="):
        policy.decider().step(spikes[0, 0])


@pytest.fixture(scope="module")
def policy():
    return lr.calibrate(arrays(*walk(3000)), risk="5%", score="margin").policy


@needs("torch")
def test_tensors(policy):
    import torch

    potentials = walk(20, seed=1)[0]
    tensor = torch.tensor(potentials, dtype=torch.float32, requires_grad=True)
    offline = list(policy.decide(potentials))
    assert one_by_one(policy.decider(), tensor[:, :, None]) == offline
    assert list(policy.decide(tensor.transpose(0, 1), axes="steps,samples,classes")) == offline


@pytest.mark.parametrize("cause", ["drifted", "refuted"])
def test_it_watches_and_audits_as_evaluate_does(policy, cause):
    potentials, labels = walk(400, seed=1)
    if cause == "drifted":
        potentials[200:] *= 0.3
    else:
        labels[200::2] = (labels[200::2] + 1) % 3
    offline = lr.evaluate(arrays(potentials, labels), policy, reject_after_alarm=True)
    decider, made, states = policy.decider(reject_after_alarm=True), [], []
    for row in range(400):
        made += one_by_one(decider, potentials[row : row + 1])
        decider.feedback(row, labels[row])
        decider.feedback(row, (labels[row] + 1) % 3)  # A second label changes nothing.
        states.append(decider.status)
    assert list(dict.fromkeys(states)) == ["unchecked", "consistent", cause]
    assert (made, decider.drift, decider.audit) == (
        list(offline.decisions),
        offline.drift,
        offline.audit,
    )
    assert not any(decision.accepted for decision in made[states.index(cause) + 1 :])


def test_an_abandoned_sample_leaves_nothing_behind(policy):
    decider, potentials = policy.decider(2), walk(2, seed=1)[0]
    decider.step_batch(potentials[:, 0])
    decider.abandon([0])
    for step in range(6):
        mask = np.array([True, step < 5])
        done = decider.step_batch(potentials[[0, 1], [step, min(step + 1, 5)]][mask], lanes=mask)
    assert (done.samples.tolist(), done.decisions) == ([2], policy.decide(potentials)[:1])
    decider.feedback(0, 1)
    assert decider.audit.answers == 0


def test_mistakes_are_named_and_lose_nothing(policy, toy):
    decider, (trace,) = policy.decider(), walk(1, seed=1)[0]
    for potentials in trace[:-1]:
        assert decider.step(potentials) is None
    for call, message in (
        (lambda: decider.step(np.zeros((2, 3))), r"shaped \(3,\).*use step_batch"),
        (lambda: decider.step([0, np.nan, 1]), "finite"),
        (lambda: decider.step(spikes=[0, 1, 0]), "reads potentials"),
        (lambda: policy.decide(trace), r"shaped \(1, 6, 3\)"),
        (lambda: decider.feedback(0, 1), "no decision yet"),
        (lambda: decider.feedback(1, 1), "sample must be"),
        (lambda: decider.step_batch(np.zeros((2, 3)), lanes=[0, 0]), "different lanes"),
    ):
        with pytest.raises(lr.InputError, match=message):
            call()
    assert decider.step(trace[-1]) == policy.decide(trace[None])[0]
    with pytest.raises(lr.InputError, match="uses features"):
        one_by_one(lr.calibrate(toy[0], coverage=0.7, score="knn").policy.decider(), toy[2])

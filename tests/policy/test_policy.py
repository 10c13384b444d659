import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import toy_task, walk

import lava_reject as lr
from lava_reject import Reason

SAMPLES = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def early(mnist_log):
    return lr.calibrate(mnist_log, risk="1%", early_exit=True, rows="2000:").policy


def test_silent_samples_are_rejected_whatever_the_threshold():
    potentials, labels = walk()
    potentials[:5] = 0
    log = lr.ProbeLog.from_arrays(potentials, labels)
    for options in ({"coverage": 1}, {"risk": 0.3, "early_exit": True}):
        decisions = lr.evaluate(log, lr.calibrate(log, **options).policy).decisions
        assert [(d.accepted, d.reason, d.step) for d in decisions][:5] == [
            (False, Reason.SILENT, 5)
        ] * 5
        assert np.isfinite(decisions.confidence).all()


def test_early_exit_saves_steps_and_operations_on_mnist(mnist_log, early):
    result = lr.evaluate(mnist_log, early)
    assert (result.held_out, result.risk_bound) == (2000, 0.01)
    assert result.mean_steps <= 10
    assert result.coverage > 0.95
    assert 0.1 < result.operations_saved < 0.5


def test_later_steps_and_features_change_no_early_decision(mnist_log, early):
    traces, other = mnist_log.read(slice(500)), mnist_log.read(slice(500, 1000))
    before = early.decide(traces)
    later = (np.arange(15) > before.step[:, None])[:, :, None]
    changed = replace(
        traces,
        potentials=np.where(later, other.potentials, traces.potentials),
        top_neurons=np.where(later, other.top_neurons, traces.top_neurons),
        features=other.features,
    )
    decided_early = before.step < 14
    assert 0.5 < decided_early.mean() < 1
    assert early.decide(changed).take(decided_early) == before.take(decided_early)


def test_the_fast_target_stops_decided_samples_and_decides_the_same(
    dcsnn, digits, mnist_log, early
):
    offline = early.decide(mnist_log.read(slice(300)))
    assert lr.run(dcsnn, digits, early, target="fast", rows=":300").decisions == offline
    batch = lr.Simulator(dcsnn).step_by_step(digits.inputs[:300])
    early.decider().assess(batch.traces, batch.advance)
    assert not batch.traces.operations[np.arange(15) > offline.step[:, None]].any()


def test_a_policy_refuses_other_traces(tmp_path):
    network, data = toy_task(300)
    log = lr.record(network, data, tmp_path / "log.h5").log
    policy = lr.calibrate(log, coverage=0.5, score="fused").policy
    with pytest.raises(lr.InputError, match=f"from network .*, not {network.fingerprint}"):
        lr.run(replace(network, graded=True), data, policy, target="fast")
    with pytest.raises(lr.InputError, match="6 steps and 3 classes, not 8 and 3"):
        lr.evaluate(lr.ProbeLog.from_arrays(*walk()), policy)
    with pytest.raises(lr.InputError, match="no features"):
        lr.evaluate(lr.ProbeLog.from_arrays(*walk(steps=8)), policy)


def rewritten(source, target, change):
    entries = dict(np.load(source))
    header = json.loads(entries["header"].tobytes())
    change(header)
    entries["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(target, **entries)
    return target


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=99), "version is 99.*Upgrade"),
        (lambda header: header.update(kind="network"), "holds a network, not a policy"),
        (lambda header: header["value"]["score"].update(type="os.system"), "not a policy file"),
        (lambda header: header["value"].pop("threshold"), "not a policy file"),
    ],
)
def test_a_foreign_policy_file_is_refused(tmp_path, change, message):
    with pytest.raises(lr.InputError, match=message):
        lr.Policy.load(rewritten(SAMPLES / "v1/toy.policy", tmp_path / "p.npz", change))

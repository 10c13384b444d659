"""A score that a user writes and registers."""

from dataclasses import dataclass

import numpy as np
import pytest
from builders import needs_lava, python, toy_task

import lava_reject as lr
from lava_reject.scores import registry


def last(traces):
    return traces.potentials[:, -1]


@dataclass(frozen=True, eq=False)
class AboveUsual(lr.Score):
    """The top potential, less what is usual for that class."""

    usual: np.ndarray

    @classmethod
    def fit(cls, evidence, settings):
        return cls(evidence[last].mean(axis=0))

    def confidence(self, evidence):
        ordered = np.sort(evidence[last] - self.usual, axis=1)
        return ordered[:, -1] - ordered[:, -2]


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_SCORES", dict(registry._SCORES))
    lr.register_score("above-usual")(AboveUsual)
    network, data = toy_task(2000)
    return network, data, lr.record(network, data, tmp_path / "l.h5").log


@pytest.mark.parametrize("target", ["fast", pytest.param("lava-cpu", marks=needs_lava)])
def test_it_is_compared_calibrated_stored_and_run(job, tmp_path, target):
    network, data, log = job
    result = lr.compare(log, scores="above-usual,margin")
    assert result.scores["above-usual"].aurc < result.error / 2
    made = lr.calibrate(log, tmp_path / "p", risk="10%", score="above-usual").policy
    assert np.array_equal(lr.Policy.load(tmp_path / "p").score.usual, made.score.usual)
    live = lr.run(network, data, tmp_path / "p", target=target, rows=":40")
    assert live.decisions == lr.evaluate(log, made).decisions.take(slice(40))


def test_loading_imports_nothing_that_the_file_names(job, tmp_path):
    lr.register_score("trap")(dataclass(frozen=True)(type("Trap", (AboveUsual,), {})))
    lr.calibrate(job[2], tmp_path / "p", risk="10%", score="trap")
    (tmp_path / "trap.py").write_text("print('imported')")
    result = python("import lava_reject as lr; lr.Policy.load('p')", cwd=tmp_path)
    assert "uses the score 'trap'" in result.stderr and "register_score" in result.stderr
    assert not result.stdout


def test_a_broken_contract_is_named(job, tmp_path):
    @lr.register_score("broken")
    @dataclass(frozen=True)
    class Broken(lr.Score):
        value: float = np.nan

        def confidence(self, evidence):
            return np.full(len(evidence), self.value)

    @lr.register_score("unstorable")
    @dataclass(frozen=True)
    class Unstorable(Broken):
        value: float = 1.0
        model: object = print

    with pytest.raises(lr.InputError, match="Broken's confidences must be finite"):
        lr.compare(job[2], scores="broken")
    with pytest.raises(lr.InputError, match="cannot be stored"):
        lr.calibrate(job[2], tmp_path / "p", coverage=0.5, score="unstorable")
    with pytest.raises(lr.InputError, match="not built in"):
        lr.register_score("margin")
    assert not (tmp_path / "p").exists()


def scoring(measure, **flags):
    body = {"confidence": lambda self, evidence: evidence[measure], **flags}
    lr.register_score("mine")(dataclass(frozen=True)(type("Mine", (lr.Score,), body)))
    return {"score": "mine", "coverage": 0.5}


def test_its_arithmetic_is_the_same_offline_and_live(job):
    def overflowing(traces):
        return traces.potentials[:, -1].max(axis=1) ** 3 + (traces.features * 200).max(axis=1)

    policy = lr.calibrate(job[2], **scoring(overflowing, uses_features=True)).policy
    traces, decider = lr.ProbeLog.open(job[2]).read(slice(1)), policy.decider()
    for step, potentials in enumerate(traces.potentials[0]):
        live = decider.step(potentials, features=traces.features * (step == 7))
    assert live == policy.decide(traces)[0]
    assert live.confidence > 2**32


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda traces: last(traces)[:, 0] / last(traces).max(), "alone than in a batch"),
        (lambda traces: traces.features.sum(axis=1), "set uses_features = True"),
    ],
)
def test_a_score_that_would_differ_live_is_refused(job, measure, message):
    with pytest.raises(lr.InputError, match=message):
        lr.calibrate(job[2], **scoring(measure))

"""What `fused` and early exit learn from a reference, before they see the fitting rows."""

from dataclasses import replace

import numpy as np
import pytest
from builders import needs, toy_task, walk
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lava_reject as lr
from lava_reject.scores.logistic import Prior, fit_log_odds, log_odds


def drawn(samples, seed):
    """Rows of 30 columns, whether the event happened, and its true log-odds."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(samples, 30))
    odds = 3 + rows @ np.random.default_rng(0).normal(0, 0.3, 30)
    return rows, random.logistic(size=samples) < odds, odds


def test_without_a_prior_the_fit_is_scikit_learns():
    rows, happened, _ = drawn(500, 1)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-8)).fit(rows, happened)
    ours = log_odds(rows, fit_log_odds(rows, happened))
    assert ours == pytest.approx(model.decision_function(rows), abs=1e-2)


@pytest.mark.parametrize("known", [30, 27])
def test_a_prior_from_more_rows_brings_the_fit_closer_to_the_truth(known):
    (many, often, _), (rows, happened, _), (new, _, odds) = map(
        drawn, (20_000, 400, 999), (1, 2, 3)
    )
    errors = [
        np.std(log_odds(new, fit_log_odds(rows, happened, prior=prior)) - odds)
        for prior in (Prior.fit(many[:, :known], often), None)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_a_prior_that_has_seen_fewer_events_is_ignored():
    (few, seldom, _), (rows, happened, _) = drawn(100, 1), drawn(2000, 2)
    for prior in (Prior.fit(few, seldom), Prior.fit(few, np.ones(100, bool))):
        assert np.array_equal(
            fit_log_odds(rows, happened, prior=prior), fit_log_odds(rows, happened)
        )


def treacherous(samples, seed):
    """Where classes 0 and 1 lead together, the label is either; no margin shows that."""
    potentials, labels = walk(samples, steps=8, classes=4, seed=seed, drift=2)
    order = np.sort(np.argsort(potentials[:, -1], axis=1)[:, -2:], axis=1)
    swapped = (order == (0, 1)).all(axis=1) & (np.random.default_rng(seed).random(samples) < 0.5)
    return lr.ProbeLog.from_arrays(potentials, np.where(swapped, order[:, 0] + labels == 0, labels))


def test_early_exit_learns_from_the_reference_which_rivals_to_fear(tmp_path):
    log, new = treacherous(4000, 1), treacherous(4000, 2)
    options = {"risk": "4%", "early_exit": True}
    lr.calibrate(log, tmp_path / "p", reference=treacherous(8000, 3), **options)
    policy, alone = lr.Policy.load(tmp_path / "p"), lr.calibrate(log, **options).policy
    traces = new.read()
    wrong = traces.leading(3) != new.labels
    taught, untaught = (
        lr.RiskCoverage.of(one.early.log_odds(traces, 3)[0], wrong).aurc for one in (policy, alone)
    )
    assert taught < 0.8 * untaught

    later = traces.potentials.copy()
    later[:, 4:] = 0
    cut = replace(traces, potentials=later)
    assert np.array_equal(policy.early.log_odds(cut, 3), policy.early.log_odds(traces, 3))
    step = policy.decide(traces).step
    lr.explain(new, policy, int(np.flatnonzero(step < 7)[0]), tmp_path / "why.png")
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("potentials", [np.zeros((50, 6, 3)), walk(1, seed=5)[0]])
def test_a_reference_with_nothing_to_teach_does_no_harm(potentials):
    log = lr.ProbeLog.from_arrays(*walk(3000))
    reference = lr.ProbeLog.from_arrays(potentials, np.zeros(len(potentials), int))
    options = {"risk": "10%", "early_exit": True, "score": "margin"}
    taught, alone = lr.calibrate(log, reference=reference, **options), lr.calibrate(log, **options)
    assert taught.coverage == pytest.approx(alone.coverage, abs=0.05)


@pytest.mark.parametrize("target", ["fast", pytest.param("lava-cpu", marks=needs("lava"))])
def test_live_decisions_equal_offline_ones(tmp_path, target):
    network, data = toy_task(6000)
    log, reference = (
        lr.record(network, data, tmp_path / f"{rows[-1]}.h5", rows=rows).log
        for rows in (":2000", "2000:")
    )
    policy = lr.calibrate(log, risk=0.1, early_exit=True, reference=reference, rows="100:").policy
    offline = policy.decide(lr.ProbeLog.open(log).read(slice(100)))
    assert len(set(offline.step)) > 1
    assert lr.run(network, data, policy, target=target, rows=":100").decisions == offline

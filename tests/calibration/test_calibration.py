import re
from dataclasses import replace

import numpy as np
import pytest
from builders import log_with, toy_task, walk
from scipy.stats import binom
from worlds import World

import lava_reject as lr
from lava_reject.arguments.fractions import parse_fraction
from lava_reject.calibration.rows import Rows
from lava_reject.risk.certificate import certify, plan_levels


def refusal(log, tmp_path, **options):
    with pytest.raises(lr.NotCertifiableError) as caught:
        lr.calibrate(log, tmp_path / "policy", **options)
    assert not list(tmp_path.iterdir())
    return str(caught.value)


@pytest.mark.parametrize("score", ["auto", "margin"])
def test_equal_scores_cannot_be_split_by_their_order(tmp_path, score):
    log = log_with(np.ones(1000), np.arange(1000) < 500)
    assert "wrong too often" in refusal(log, tmp_path, risk="5%", score=score)


@pytest.mark.parametrize("score", ["auto", "margin"])
@pytest.mark.parametrize("rows", [1, 20])
def test_too_few_rows_are_told_how_many_it_would_take(tmp_path, score, rows):
    message = refusal(log_with(np.arange(rows), np.zeros(rows)), tmp_path, risk="5%", score=score)
    needed = int(re.search(r"take about (\d+) rows", message)[1])
    assert 59 <= needed <= 120
    assert lr.calibrate(
        log_with(np.arange(needed), np.zeros(needed)), risk="5%", score=score
    ).certified


@pytest.mark.parametrize("early_exit", [False, True])
def test_a_log_that_is_all_wrong_or_all_silent_gives_no_policy(tmp_path, early_exit):
    potentials, _ = walk()
    wrong = lr.ProbeLog.from_arrays(potentials[:, -1:].repeat(3, 1), potentials[:, -1].argmin(1))
    assert "row is wrong" in refusal(wrong, tmp_path, risk="5%", early_exit=early_exit)
    silent = lr.ProbeLog.from_arrays(0 * potentials, np.zeros(600))
    assert "row is silent" in refusal(silent, tmp_path, risk="5%", early_exit=early_exit)


def test_a_level_passes_on_while_rules_pass_and_is_lost_when_one_fails():
    accepted, levels = np.array([200, 200, 210, 220]), np.array([0.02, 0.02, 0, 0.001])
    assert 0.02 < binom.cdf(4, 200, 0.05) < 0.04
    assert certify(accepted, np.array([0, 4, 4, 9]), levels, 0.05) == 2
    assert certify(accepted, np.array([9, 4, 4, 9]), levels, 0.05) is None
    assert certify(accepted, np.array([9, 9, 9, 0]), levels, 0.05) == 3


def test_planned_levels_add_up_to_the_error_probability():
    accepted = np.linspace(1, 5000, 300)
    levels = plan_levels(accepted, accepted**2 / 1e5, 0.01, 0.9)
    assert levels.sum() == pytest.approx(0.1)
    assert levels.min() >= 0


def test_the_certificate_counts_exactly_the_rows_that_the_policy_accepts():
    short, long = (
        World.of("tied").draw(4000, 0),
        lr.ProbeLog.from_arrays(*walk(4000, 150, drift=0.2)),
    )
    for log, early_exit in ((short, False), (short, True), (long, True)):
        result = lr.calibrate(log, risk=0.05, early_exit=early_exit)
        proof = result.policy.certificate
        assert proof.rows == result.checking_rows == 4000 - result.fitting_rows
        assert proof.accepted / proof.rows == result.coverage
        assert proof.errors / proof.accepted == result.risk


def test_groups_do_not_count_as_independent_rows(tmp_path):
    margins, wrong = np.arange(3000), np.zeros(3000)
    assert lr.calibrate(log_with(margins, wrong), risk="5%").certified
    names = np.array([f"subject {n}" for n in margins % 30])
    assert "30 groups are too few" in refusal(
        log_with(margins, wrong, groups=names), tmp_path, risk="5%"
    )
    assert (
        lr.calibrate(
            log_with(margins, wrong, groups=margins % 300), risk="5%"
        ).policy.certificate.rows
        == 180
    )


def test_large_hard_groups_weigh_as_their_samples_do(tmp_path):
    sizes = np.where(np.arange(3000) % 100 == 0, 30, 1)  # 1% of the groups, 23% of the samples.
    groups = np.arange(3000).repeat(sizes)
    log = log_with(np.ones(len(groups)), sizes[groups] > 1, groups=groups)
    assert "cannot be certified" in refusal(log, tmp_path, risk="5%")


def test_splits_keep_groups_whole():
    log = log_with(
        np.arange(500), np.zeros(500), groups=np.random.default_rng(0).integers(40, size=500)
    )
    rows = Rows.shuffled(log, np.arange(500), 0)
    for first, second in [rows.split(200), *rows.folds(5)]:
        assert len(first) + len(second) == 500
        assert not set(log.groups[first.rows]) & set(log.groups[second.rows])


def test_the_order_of_the_file_changes_nothing():
    potentials, labels = walk(2000)
    order = np.argsort(labels)
    logs = (
        lr.ProbeLog.from_arrays(potentials, labels),
        lr.ProbeLog.from_arrays(potentials[order], labels[order]),
    )
    first, second = (lr.calibrate(log, risk="5%", score="margin") for log in logs)
    assert (first.policy.threshold, first.coverage) == (second.policy.threshold, second.coverage)
    assert len({lr.compare(log, scores="margin").scores["margin"].aurc for log in logs}) == 1


def test_rows_that_a_policy_used_stay_out_of_the_reported_risk():
    potentials, labels = walk(3000)
    policy = lr.calibrate(
        lr.ProbeLog.from_arrays(potentials[:2000], labels[:2000]), risk="5%"
    ).policy
    mixed = lr.evaluate(lr.ProbeLog.from_arrays(potentials, labels), policy)
    fresh = lr.evaluate(lr.ProbeLog.from_arrays(potentials[2000:], labels[2000:]), policy)
    assert (mixed.samples, mixed.held_out, mixed.risk) == (3000, 1000, fresh.risk)
    assert sum(outcome.samples for outcome in mixed.classes) == 1000
    assert (
        lr.evaluate(lr.ProbeLog.from_arrays(potentials[:2000], labels[:2000]), policy).risk is None
    )


def test_samples_that_merely_leave_the_same_trace_are_not_taken_for_used_ones():
    world = World.of("tied")
    policy = lr.calibrate(world.draw(4000, 0), risk="5%").policy
    assert lr.evaluate(world.draw(4000, 1), policy).held_out > 3950


def test_reference_training_and_repeated_rows_never_certify(tmp_path):
    network, data = toy_task(3000)
    network = replace(network, training_ids=lr.data.row_ids(data.inputs[:500]))
    twice = lr.Dataset(
        np.r_[data.inputs, data.inputs[-100:]], np.r_[data.labels, data.labels[-100:]]
    )
    log = lr.record(network, twice, tmp_path / "log.h5").log
    reference = lr.record(network, data, tmp_path / "reference.h5", rows="400:1000").log
    result = lr.calibrate(log, risk="10%", reference=reference)
    assert (result.left_out, result.fitting_rows + result.checking_rows) == (1100, 2000)
    assert lr.evaluate(log, result.policy).held_out == 0
    with pytest.raises(lr.InputError, match="also in the reference"):
        lr.calibrate(log, risk="10%", reference=log)
    with pytest.raises(lr.InputError, match="trained on"):
        lr.calibrate(log, risk="10%", rows=":500")


@pytest.mark.parametrize("score", ["margin", "auto", "softmax"])
def test_a_coverage_holds_on_new_rows(score):
    result = lr.calibrate(lr.ProbeLog.from_arrays(*walk(4000)), coverage="80%", score=score)
    assert (result.certified, result.risk_bound) == (False, None)
    new = lr.evaluate(lr.ProbeLog.from_arrays(*walk(4000, seed=1)), result.policy)
    assert new.coverage == pytest.approx(0.8, abs=0.03)


def test_a_coverage_needs_no_labels_but_a_risk_does():
    log = lr.ProbeLog.from_arrays(walk()[0])
    assert lr.calibrate(log, coverage=1).coverage == 1
    with pytest.raises(lr.InputError, match="no labels, which certifying a risk needs"):
        lr.calibrate(log, risk=0.1, score="margin")


def test_auto_stays_simple_where_nothing_more_is_to_be_learnt():
    world = World.of("continuous")
    chosen = [lr.calibrate(world.draw(3000, seed), risk=0.05).score for seed in range(10)]
    assert chosen.count("fused") <= 2


@pytest.mark.parametrize(
    ("text", "share"), [("1%", 0.01), (" 0.7 % ", 0.007), ("0.01", 0.01), (1e-3, 0.001)]
)
def test_shares(text, share):
    assert parse_fraction("risk", text) == share


@pytest.mark.parametrize("text", ["1", "5", "0", "100%", "-1%", "1,5%", "nan", "inf", "", "one"])
def test_bad_shares(text):
    with pytest.raises(lr.InputError, match="risk must be"):
        parse_fraction("risk", text)

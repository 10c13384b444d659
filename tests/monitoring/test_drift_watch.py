"""The drift watch: its bound, its delay, and the same alarm offline and live."""

from dataclasses import replace

import numpy as np
import pytest
from builders import needs_lava, toy_task, walk
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

import lava_reject as lr
from lava_reject.monitoring import martingale
from lava_reject.monitoring.martingale import Martingale


def first_alarm(pool, stream, bound=0.01, seed=0):
    test = Martingale(pool[:, None], bound, seed)
    crossed = test.observe(stream[:, None])[:, 0] >= 1
    return int(crossed.argmax()) if crossed.any() else None


@given(st.lists(st.integers(-500, 500).map(lambda n: n * 2.0**-3), min_size=1, max_size=40))
def test_ranks_equal_the_plain_count(values):
    column = np.array(values)[:, None]
    draws = np.random.default_rng(0).random(column.shape)
    counts = np.zeros((1, 2**martingale._BITS + 1), np.int64)
    ranks = martingale._rank(martingale._keys(column), counts, 0, draws)
    for row, value in enumerate(values):
        past = column[: row + 1]
        assert ranks[row, 0] == ((past > value).sum() + draws[row, 0] * (past == value).sum()) / (
            row + 1
        )


def test_ranks_are_uniform_whatever_the_ties():
    random = np.random.default_rng(0)
    column = random.choice([0.0, 0.0, 0.0, 1.0, np.inf], (5000, 1))
    counts = np.zeros((1, 2**martingale._BITS + 1), np.int64)
    ranks = martingale._rank(martingale._keys(column), counts, 0, random.random(column.shape))
    assert kstest(ranks[:, 0], "uniform").pvalue > 0.01


@pytest.mark.parametrize("pooled", [0, 30])
def test_false_alarms_keep_to_the_bound_on_streams_far_longer_than_the_pool(pooled):
    random = np.random.default_rng(0)
    draws = (random.integers(20, size=pooled + 3000).astype(float) for _ in range(200))
    alarms = sum(
        first_alarm(d[:pooled], d[pooled:], 0.2, seed) is not None for seed, d in enumerate(draws)
    )
    assert alarms <= 40


def test_the_delay_grows_as_the_logarithm_of_the_clean_stretch():
    random = np.random.default_rng(0)

    def delay(clean):
        streams = (np.r_[random.normal(size=clean), random.normal(1, 1, 300)] for _ in range(9))
        return np.median([first_alarm(random.normal(size=2000), s) - clean for s in streams])

    short, long = delay(200), delay(200_000)
    assert 0 < short < 40
    assert long < short + 2 * np.log(1000) + 15  # Each sample brings half a nat.


def test_batches_do_not_matter():
    stream = np.random.default_rng(0).normal(size=(500, 2)) + np.arange(500)[:, None] / 200
    whole, parts = (Martingale(stream[:0], 0.01, 0) for _ in range(2))
    pieces = [parts.observe(piece) for piece in np.split(stream, [1, 2, 77, 300])]
    assert np.array_equal(whole.observe(stream), np.concatenate(pieces))
    assert pieces[-1].max() > 1


@pytest.mark.parametrize("score", ["margin", "auto"])
def test_a_constant_reference_and_an_equal_stream_raise_nothing(score):
    def constant(rows):
        return lr.ProbeLog.from_arrays(
            np.tile([3.0, 1], (rows, 1)), np.zeros(rows), np.ones((rows, 4))
        )

    policy = lr.calibrate(constant(400), coverage=0.9, score=score).policy
    result = lr.evaluate(constant(5000), policy)
    assert not result.drift.alarm
    assert np.isfinite(result.drift_evidence).all()


def test_without_features_or_labels_confidence_alone_is_watched():
    policy = lr.calibrate(lr.ProbeLog.from_arrays(*walk(2000)), risk=0.1).policy
    stream = np.r_[walk(1000, seed=1)[0], walk(500, seed=2, drift=0.2)[0]]
    result = lr.drift(lr.ProbeLog.from_arrays(stream), policy)
    assert (result.alarm, result.watched) == (True, ("confidence",))
    assert 1000 <= result.at < 1100
    assert not lr.drift(lr.ProbeLog.from_arrays(stream[:1000]), policy).alarm


def test_noise_on_digits_is_seen_in_the_neighbours_and_voids_the_certificate(
    dcsnn, digits, mnist_log, tmp_path
):
    random = np.random.default_rng(0)
    known, new = np.split(random.permutation(10_000), [8000])
    policy = lr.calibrate(mnist_log, risk="1%", rows=known).policy
    images = digits.inputs[new]
    images[1500:] = np.roll(images[1500:], (1, 2), axis=(1, 2))
    log = lr.record(dcsnn, lr.Dataset(images), tmp_path / "l.h5").log
    result = lr.evaluate(log, policy)
    assert 1500 <= result.drift.at < 1550
    assert "distance" in result.drift.sign
    assert not result.certificate_applies
    assert lr.run(
        dcsnn, lr.Dataset(images), policy, target="fast", rows=":1500"
    ).certificate_applies


@pytest.mark.parametrize("early_exit", [False, True])
@pytest.mark.parametrize(
    "target", ["fast", *(pytest.param(t, marks=needs_lava) for t in ("lava-cpu", "loihi2-sim"))]
)
def test_the_rejector_raises_the_same_alarm_live(tmp_path, target, early_exit):
    network, data = toy_task(3000)
    log = lr.record(network, data, tmp_path / "a.h5").log
    lr.calibrate(log, tmp_path / "p", risk=0.1, early_exit=early_exit)
    inputs = toy_task(130, seed=1)[1].inputs
    inputs[40:] = np.random.default_rng(0).random((90, 8, 12)) < 0.3
    changed, heard = lr.Dataset(inputs), []
    offline = lr.drift(
        lr.record(network, changed, tmp_path / "b.h5", rows="10:").log, tmp_path / "p"
    )
    live = lr.run(
        network, changed, tmp_path / "p", target=target, rows="10:", on_drift=heard.append
    )
    assert offline.at >= 40
    assert [live.drift] == heard == [lr.Drift(True, offline.at, offline.sign)]
    assert lr.run(network, changed, tmp_path / "p", target="fast", watch=False).drift is None


def test_a_watch_on_features_still_decides_and_watches_without_them(tmp_path):
    network, data = toy_task(1500)
    log = lr.ProbeLog.open(lr.record(network, data, tmp_path / "a.h5").log)
    reference = lr.record(network, toy_task(300, seed=1)[1], tmp_path / "b.h5").log
    policy = lr.calibrate(log, coverage=0.8, score="margin", reference=reference).policy
    traces = log.read()
    bare = replace(traces, features=None, spec=replace(traces.spec, features=0))
    (made, signs), (same, fewer) = policy.assess(traces), policy.assess(bare)
    assert made == same
    assert signs.shape[1] == 4
    assert np.array_equal(signs[:, :1], fewer)


def test_rows_that_the_policy_has_seen_are_not_watched(dcsnn, digits, tmp_path):
    order = np.random.default_rng(0).permutation(10_000)[:7000]
    data = lr.Dataset(digits.inputs[order], digits.labels[order])
    log = lr.record(dcsnn, data, tmp_path / "l.h5").log
    policy = lr.calibrate(log, risk="2%", rows=":5000").policy
    result = lr.drift(log, policy)
    assert (result.alarm, result.watched_samples) == (False, 2000)
    assert lr.run(dcsnn, data, policy, target="fast").certificate_applies


def test_only_one_row_of_a_group_is_watched():
    def grouped(seed):
        potentials, labels = (part.repeat(8, axis=0) for part in walk(1000, seed=seed))
        potentials += np.random.default_rng(seed).normal(0, 0.1, potentials.shape)
        return lr.ProbeLog.from_arrays(
            potentials, labels, groups=np.arange(8000) // 8 + 1000 * seed
        )

    policy = lr.calibrate(grouped(0), coverage=0.9, score="margin").policy
    for seed in range(1, 6):
        result = lr.drift(grouped(seed), policy)
        assert (result.alarm, result.watched_samples) == (False, 1000)


@pytest.mark.parametrize("target", ["fast", pytest.param("lava-cpu", marks=needs_lava)])
def test_blanks_raise_an_alarm_only_if_calibration_had_none(tmp_path, target):
    (network, data), stream = toy_task(2000), toy_task(400, seed=1)[1]
    stream.inputs[::3] = 0
    for blanks in (False, True):
        data.inputs[::3] *= not blanks
        policy = lr.calibrate(lr.record(network, data, tmp_path / "l.h5").log, coverage=0.5).policy
        assert lr.run(network, stream, policy, target=target).drift.alarm != blanks

"""Shifted copies, and the scores that read them."""

import numpy as np
import pytest
from builders import needs_lava
from scipy import ndimage
from scipy.spatial.distance import cosine

import lava_reject as lr
from lava_reject.network import Dense, Layer, Network, Neuron, RateEncoder


@pytest.fixture(scope="module")
def small(digits):
    """A dense network of class means, which knows nothing of images, and quarter-size digits."""
    images = digits.inputs[:3000, ::2, ::2]
    means = np.array([images[digits.labels[:3000] == k].mean(axis=0).ravel() for k in range(10)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    layers = [
        Layer(Dense(np.rint(400 * (means - 0.8 * means.mean(axis=0)))), Neuron(200)),
        Layer(Dense(np.eye(10))),
    ]
    return Network((196,), layers, 8, encoder=RateEncoder()), lr.Dataset(
        images, digits.labels[:3000]
    )


def test_copies_are_what_shifted_inputs_give(dcsnn, digits, tmp_path):
    log = lr.ProbeLog.open(lr.record(dcsnn, digits, tmp_path / "l.h5", rows=":20", shift=2).log)
    traces, simulator = log.read(), lr.Simulator(dcsnn)
    assert np.array_equal(traces.potentials, simulator.run(digits.inputs[:20]).potentials)
    for number, move in enumerate(((0, 2), (0, -2), (2, 0), (-2, 0))):
        moved = simulator.run(ndimage.shift(digits.inputs[:20], (0, *move), order=0))
        for row, label in enumerate(traces.predicted):
            last = moved.potentials[row, -1]
            distance = cosine(moved.features[row] * 1.0, traces.features[row] * 1.0)
            expected = last.argmax() == label, last[label] - np.delete(last, label).max(), distance
            assert traces.copies[row, number] == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.statistical
def test_copies_improve_the_ranking_of_digits(dcsnn, digits, tmp_path):
    log = lr.record(dcsnn, digits, tmp_path / "l.h5", rows=":4000", shift=1).log
    scores = lr.compare(log, scores="margin,consistency,fused").scores
    assert max(scores["consistency"].aurc, scores["fused"].aurc) < scores["margin"].aurc
    assert scores["fused"].folds[0].score.uses_copies


@pytest.mark.parametrize("score", ["consistency", "fused"])
@pytest.mark.parametrize(
    "target", ["fast", *(pytest.param(t, marks=needs_lava) for t in ("lava-cpu", "loihi2-sim"))]
)
def test_every_target_records_and_decides_the_same(small, tmp_path, score, target):
    log = lr.ProbeLog.open(lr.record(*small, tmp_path / "l.h5", shift=1).log)
    lr.calibrate(log, tmp_path / "p", coverage=0.6, score=score)
    live = lr.run(*small, tmp_path / "p", target=target, rows=":12")
    assert live.decisions == lr.evaluate(log, tmp_path / "p").decisions.take(slice(12))
    again = lr.record(*small, tmp_path / "t.h5", shift=1, target=target, rows=":7").log
    assert np.array_equal(lr.ProbeLog.open(again).read().copies, log.read(slice(7)).copies)


def test_what_has_no_copies_says_how_to_get_them(small, tmp_path):
    plain, shifted = (lr.record(*small, tmp_path / f"{n}.h5", shift=n).log for n in (0, 1))
    with pytest.raises(lr.InputError, match="record --shift 1"):
        lr.calibrate(plain, coverage=0.5, score="consistency")
    with pytest.raises(lr.InputError, match="no shifted copies"):
        lr.evaluate(plain, lr.calibrate(shifted, coverage=0.5, score="fused").policy)
    assert not lr.calibrate(shifted, risk=0.3, score="fused", early_exit=True).policy.copies
    with pytest.raises(lr.InputError, match="Only images can be shifted"):
        lr.record(
            Network((7,), [Layer(Dense(np.eye(7)))], 2),
            lr.Dataset(np.ones((3, 2, 7))),
            tmp_path / "x.h5",
            shift=1,
        )


def test_copies_of_another_shift_are_refused(dcsnn, digits, tmp_path):
    near, far = (
        lr.record(dcsnn, digits, tmp_path / f"{shift}.h5", rows=":60", shift=shift).log
        for shift in (1, 3)
    )
    with pytest.raises(lr.InputError, match="shifted by 3, not 1"):
        lr.evaluate(far, lr.calibrate(near, coverage=0.9, score="consistency").policy)

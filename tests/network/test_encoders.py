"""Rate, latency and direct coding, and the choices that a policy remembers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import needs_lava
from netx_files import cuba, dense, write

import lava_reject as lr
from lava_reject.data.setup import seconds
from lava_reject.network import DirectEncoder, LatencyEncoder, Layer, Network, RateEncoder, Sparse


def frames(encoder, images, steps):
    shape = (images[0].size,)
    network = Network(shape, [Layer(Sparse.one_to_one(shape))], steps, encoder=encoder, graded=True)
    return network.frames(network.prepare(images))


def test_rates_follow_the_pixels_and_draws_are_independent():
    ramp = np.arange(256, dtype=np.uint8)[None]
    spikes = frames(RateEncoder(), ramp, 20_000)[0]
    assert not spikes[:, 0].any()
    assert spikes[:, 255].all()
    assert np.abs(spikes.mean(axis=0) - ramp[0] / 255).max() < 0.015
    middle = spikes[:, 100:150]
    links = np.corrcoef(np.hstack([middle[1:], middle[:-1]]).T) - np.eye(100)
    assert np.abs(links).max() < 0.035


def test_draws_depend_on_the_seed_and_the_image_alone(digits):
    images = digits.inputs[:6]
    whole = frames(RateEncoder(), images, 8)
    assert np.array_equal(frames(RateEncoder(), images[[4, 1]], 8), whole[[4, 1]])
    assert not np.array_equal(frames(RateEncoder(1), images, 8), whole)
    twins = np.full((2, 100), 128, np.uint8)
    twins[1, 0] = 127
    assert 0.4 < np.equal(*frames(RateEncoder(), twins, 8)).mean() < 0.6


def test_brighter_pixels_spike_earlier_and_once(digits):
    pixels = digits.inputs[:5].reshape(5, 1, -1).astype(int)
    expected = ((255 - pixels) * 10 // 255 == np.arange(10)[:, None]) & (pixels > 0)
    assert np.array_equal(frames(LatencyEncoder(), digits.inputs[:5], 10), expected)


def test_direct_values_repeat():
    pixels = np.array([[0, 51, 255]], np.uint8)
    assert frames(DirectEncoder(10), pixels, 2).tolist() == [[[0, 2, 10]] * 2]
    assert frames(DirectEncoder(10, signed=True), pixels, 1).tolist() == [[[-10, -6, 10]]]
    assert frames(DirectEncoder(10), np.array([[-0.42, 2.8, 0]]), 1).tolist() == [[[-4, 28, 0]]]


@pytest.mark.parametrize("encoder", [RateEncoder(), LatencyEncoder(), DirectEncoder()])
def test_the_usual_scales_and_shapes_give_the_same_input(digits, encoder):
    images = digits.inputs[:4]
    for form in (images / 255, images.astype(">f4"), images[:, None], images.reshape(4, -1)):
        assert np.array_equal(frames(encoder, form, 5), frames(encoder, images, 5))


def test_normalised_pixels_are_no_rates():
    with pytest.raises(lr.InputError, match=r"from 0 to 1, or 0 to 255; found -0\.4"):
        frames(RateEncoder(), np.array([[-0.4, 2.8]]), 3)


def test_times_need_a_unit_where_it_matters():
    assert [seconds(text) for text in ("1ms", " 100 us", "0.001", "1e-4s")] == [
        1e-3,
        1e-4,
        1e-3,
        1e-4,
    ]
    with pytest.raises(lr.InputError, match="with its unit"):
        seconds("1")


@pytest.fixture(scope="module")
def templates(tmp_path_factory, digits):
    """A spiking readout that matches each digit's mean image."""
    means = np.array([digits.inputs[digits.labels == k].mean(axis=0).ravel() for k in range(10)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    weights = np.rint(600 * (means - 0.9 * means.mean(axis=0)))
    return write(tmp_path_factory.mktemp("net") / "a.net", dense(weights, **cuba(900, 4096)))


@pytest.mark.parametrize(
    "target", ["fast", *(pytest.param(t, marks=needs_lava) for t in ("lava-cpu", "loihi2-sim"))]
)
@pytest.mark.parametrize(
    ("encoder", "readout"), [("rate", None), ("latency", "integrator"), ("direct", "spikes")]
)
def test_run_reads_the_choices_from_the_policy(
    templates, digits, tmp_path, target, encoder, readout
):
    choices = {"encoder": encoder, "steps": 6, "readout": readout, "seed": 3}
    result = lr.record(templates, digits, tmp_path / "l.h5", rows=":3000", **choices)
    assert result.accuracy > 0.6
    lr.calibrate(result.log, tmp_path / "p", risk=0.2, early_exit=True)
    live = lr.run(templates, digits, tmp_path / "p", rows="10:30", target=target)
    assert live.decisions == lr.evaluate(result.log, tmp_path / "p").decisions.take(slice(10, 30))


def test_other_choices_are_another_network_but_another_seed_is_not(templates, digits, tmp_path):
    def log(**choices):
        return lr.record(
            templates, digits, tmp_path / f"{len(choices)}.h5", rows=":50", **choices
        ).log

    policy = lr.calibrate(log(), coverage=0.5).policy
    assert lr.evaluate(log(seed=5), policy).samples == 50
    with pytest.raises(lr.InputError, match="steps 9, not 32; readout integrator, not spikes"):
        lr.evaluate(log(steps=9, readout="integrator"), policy)


def test_a_network_of_ours_takes_the_choices_too(dcsnn):
    assert lr.load_network(dcsnn, readout="integrator").fingerprint == dcsnn.fingerprint
    assert lr.load_network(dcsnn, steps=9).fingerprint == replace(dcsnn, steps=9).fingerprint
    with pytest.raises(lr.InputError, match="never spikes"):
        lr.load_network(dcsnn, readout="spikes")


def test_debians_fashion_mnist_works_as_it_is(templates, tmp_path):
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    assert lr.record(templates, folder, tmp_path / "l.h5").samples == 10_000


def test_counts_that_a_direct_input_cannot_hold_are_refused():
    from lava_reject.network.encoders import DirectEncoder

    with pytest.raises(lr.InputError, match="within ±127"):
        DirectEncoder(256).encode_frames(np.full((1, 2, 3), 200, np.uint8))

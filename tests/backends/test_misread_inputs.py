"""Inputs on another scale, or for another encoder, give the clean result or a message."""

from dataclasses import replace

import netx_files
import numpy as np
import pytest
from builders import toy_task
from image_files import linear_net, recorded

import lava_reject as lr
from lava_reject.data import row_ids
from lava_reject.network import Dense, Layer, Network, Neuron


@pytest.fixture(scope="module")
def net(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("net") / "linear.net"
    return linear_net(path, digits.inputs[:2000], digits.labels[:2000])


@pytest.mark.parametrize("encoder", [None, "rate", "latency"])
def test_pixels_up_to_3_need_their_scale(dcsnn, net, digits, tmp_path, encoder):
    few, network = digits.take(":20"), net if encoder else dcsnn
    data = lr.Dataset(few.inputs * (3.2 / 255))
    with pytest.raises(lr.InputError, match=r"fractions up to 3\.2.*--pixel-max"):
        recorded(network, data, tmp_path, encoder=encoder)
    log = recorded(network, data, tmp_path, encoder=encoder, pixel_max=3.2)
    assert np.array_equal(log.input_ids, row_ids(few.inputs))
    assert (
        log.spec.fingerprint == recorded(network, few, tmp_path, encoder=encoder).spec.fingerprint
    )


def test_run_reads_its_data_as_record_did(dcsnn, digits, tmp_path):
    data = replace(digits, inputs=digits.inputs / 80)
    log = recorded(dcsnn, data.take(":50"), tmp_path, pixel_max=3.1875)
    policy = lr.calibrate(log, coverage=0.9, score="margin").policy
    labels = []
    lr.run(
        dcsnn,
        data.take("50:90"),
        policy,
        target="fast",
        on_decisions=lambda d: labels.extend(d.label),
    )
    assert np.array_equal(labels, lr.Simulator(dcsnn).run(digits.inputs[50:90]).predicted)


def test_whole_pixels_up_to_16_are_told_by_the_labels(dcsnn, digits, tmp_path):
    data = lr.Dataset(np.rint(digits.inputs[:40] / 16), digits.labels[:40])
    with pytest.raises(lr.InputError, match="with --pixel-max 16"):
        recorded(dcsnn, data, tmp_path)
    assert lr.record(dcsnn, data, tmp_path / "a.h5", pixel_max=16).accuracy > 0.9


def test_signed_input_from_pixels_up_to_1_is_told_by_the_labels(tmp_path):
    weights = np.array([[64, 64], [-64, -64]])
    network = netx_files.write(tmp_path / "a.net", netx_files.dense(weights))
    labels = np.arange(40) % 2
    data = lr.Dataset(np.array([[0.9, 0.8], [0.1, 0.2]])[labels], labels)
    with pytest.raises(lr.InputError, match="100% with --pixel-max 1"):
        recorded(network, data, tmp_path, encoder="direct-signed")


def test_three_colours_are_not_three_steps(net, digits, tmp_path):
    colours = digits.inputs[:5, None].repeat(3, axis=1)
    with pytest.raises(lr.InputError, match="look like RGB images"):
        recorded(net, lr.Dataset(colours), tmp_path)
    assert recorded(net, lr.Dataset(colours > 127), tmp_path).spec.steps == 3


def test_real_valued_features_are_no_rates(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    features = 1 + 4 * np.eye(4)[labels] + random.random((60, 4)).round(1)
    network = linear_net(tmp_path / "a.net", features, labels)
    with pytest.raises(lr.InputError, match="--encoder direct"):
        recorded(network, lr.Dataset(features), tmp_path)
    result = lr.record(network, lr.Dataset(features, labels), tmp_path / "a.h5", encoder="direct")
    assert result.accuracy == 1


def test_a_default_encoder_that_the_labels_contradict_is_refused(tmp_path):
    labels = np.arange(200) % 2
    network = netx_files.write(tmp_path / "a.net", netx_files.dense(64 * np.eye(2)))
    noise = np.random.default_rng(0).integers(100, 200, (200, 1))
    data = lr.Dataset(np.uint8(noise + 8 * np.eye(2)[labels]), labels)
    with pytest.raises(lr.InputError, match="100% with --encoder direct"):
        recorded(network, data, tmp_path)
    assert len(recorded(network, data, tmp_path, encoder="rate")) == 200


@pytest.mark.filterwarnings("error")
def test_counts_are_refused_where_labels_tell_and_else_mentioned(tmp_path):
    labels = np.arange(40) % 2
    network = netx_files.write(tmp_path / "a.net", netx_files.dense(64 * np.eye(2)))
    counts = np.uint8(1 + 2 * np.eye(2))[labels][:, None].repeat(3, axis=1)
    with pytest.raises(lr.InputError, match="100% with --encoder direct"):
        recorded(network, lr.Dataset(counts, labels), tmp_path)
    with pytest.warns(UserWarning, match="counts above 1"):
        recorded(network, lr.Dataset(counts), tmp_path)
    recorded(network, lr.Dataset(counts * (counts > 1), labels), tmp_path)
    recorded(lr.load_network(network, steps=3), lr.Dataset(counts), tmp_path)


def test_record_remarks_on_chance(cli):
    _, data = toy_task(300)
    np.savez("shuffled.npz", inputs=data.inputs, labels=data.labels[::-1])
    assert cli("record net data.npz -o a.h5 --json")["remarks"] == []
    assert "about chance" in cli("record net shuffled.npz -o b.h5 --json")["remarks"][0]
    assert "--class-names" in cli("record net shuffled.npz -o c.h5")


def test_one_class_that_is_answered_well_is_not_at_chance(tmp_path):
    network, data = toy_task(300)
    ones = lr.Dataset(data.inputs[data.labels == 1], data.labels[data.labels == 1])
    assert lr.record(network, ones, tmp_path / "a.h5").remarks == ()


@pytest.mark.parametrize(("vth", "words"), [(9000, "never spikes"), (0, "in nearly every step")])
def test_record_names_a_silent_or_saturated_layer(tmp_path, vth, words):
    ones = Dense(np.ones((3, 3), int))
    network = Network((3,), [Layer(ones, Neuron(5)), Layer(ones, Neuron(vth)), Layer(ones)], 6)
    if not vth:
        network = replace(network, layers=network.layers[1:])
    (remark,) = lr.record(network, lr.Dataset(np.ones((5, 6, 3), bool)), tmp_path / "a.h5").remarks
    assert remark.startswith(f"Layer {2 if vth else 1} ")
    assert words in remark

"""Logs on which a certificate, or a refusal's advice, could promise too much."""

import re
from pathlib import Path

import numpy as np
import pytest
from builders import log_with, toy_task, walk
from worlds import World

import lava_reject as lr
from lava_reject.network import RateEncoder


def test_a_stuck_frame_that_the_reference_shares_counts_where_it_is_wrong(shared, digits, tmp_path):
    random = np.random.default_rng(0)
    network = lr.load_network(shared / "networks/mnist-slayer.net", readout="integrator")
    inputs, labels = digits.inputs.copy(), digits.labels.copy()
    stuck = random.random(len(labels)) < 0.04
    last = np.sort(lr.Simulator(network).run(inputs[:200]).potentials[:, -1])
    inputs[stuck] = inputs[(last[:, -1] - last[:, -2]).argmax()]
    logs = [
        lr.record(network, lr.Dataset(inputs[rows], labels[rows]), tmp_path / f"{n}.h5").log
        for n, rows in enumerate(np.split(random.permutation(len(labels)), [2000, 7000]))
    ]
    options = {"reference": logs[0], "score": "margin"}
    with pytest.raises(lr.NotCertifiableError, match="seen before"):
        lr.calibrate(logs[1], risk="2%", **options)
    result = lr.evaluate(logs[2], lr.calibrate(logs[1], risk="7%", **options).policy)
    assert result.risk + 0.02 < result.overall_risk < 0.07


@pytest.mark.parametrize("known", ["reference", "training set"])
def test_a_common_input_counts_whoever_has_seen_it(known):
    common = np.arange(4000) % 25 == 0
    margins = np.where(common, 5000, np.arange(4000))
    stored = {"potentials": np.c_[margins + 1, 0 * margins], "labels": common, "input_ids": margins}
    reference = lr.ProbeLog({name: part[:1] for name, part in stored.items()}, {})
    if known == "training set":
        stored, reference = stored | {"trained_on": common}, None
    with pytest.raises(lr.NotCertifiableError, match="160 rows were seen before"):
        lr.calibrate(lr.ProbeLog(stored, {}), risk="2%", score="margin", reference=reference)


@pytest.mark.parametrize("whole_numbers", [False, True])
@pytest.mark.parametrize("relabelled", [1, 20])
def test_copies_are_copies_though_some_are_relabelled(whole_numbers, relabelled):
    margins, wrong = np.arange(200).repeat(5) + 0.5 * (not whole_numbers), np.zeros(1000)
    wrong[4 : 5 * relabelled : 5] = 1
    result = lr.calibrate(log_with(margins, wrong), risk="40%", score="margin")
    assert (result.left_out, result.policy.certificate.rows) == (800, 180)


def test_uneven_copies_are_copies_too():
    random, (potentials, labels) = np.random.default_rng(0), walk(300, steps=10, classes=4)
    rows = random.permutation(np.arange(300).repeat(random.geometric(0.1, 300)))
    relabelled = (labels[rows] + (random.random(len(rows)) < 0.04)) % 4
    result = lr.calibrate(lr.ProbeLog.from_arrays(potentials[rows], relabelled), coverage=0.9)
    assert result.fitting_rows + result.checking_rows == 300


@pytest.mark.parametrize(("early_exit", "draws"), [(False, 60), (True, 8)])
def test_the_risk_that_a_refusal_suggests_can_be_certified(early_exit, draws):
    world, worked = World.of("continuous"), []
    for seed in range(draws):
        log, options = world.draw(500, seed), {"early_exit": early_exit, "score": "margin"}
        with pytest.raises(lr.NotCertifiableError) as refusal:
            lr.calibrate(log, risk="0.5%", **options)
        risk, sure = re.search(r"risk of (\S+%)\. That is (\w+)", str(refusal.value)).groups()
        assert sure == ("likely" if early_exit else "sure")
        try:
            worked.append(world.truth(lr.calibrate(log, risk=risk, **options).policy)[1])
        except lr.NotCertifiableError:
            assert early_exit
            continue
        worked[-1] = worked[-1] <= float(risk[:-1]) / 100
    assert len(worked) >= 0.75 * draws
    assert np.mean(worked) >= 0.85


def test_a_training_split_is_refused_unless_the_user_vouches_for_it(cli, tmp_path):
    from PIL import Image

    network, _ = toy_task(1)
    lr.save_network(lr.Network((12,), network.layers, 8, network.classes, RateEncoder()), "pixels")
    _, data = toy_task(400)
    for row, label in enumerate(data.labels):
        (folder := tmp_path / f"set/train/{label}").mkdir(parents=True, exist_ok=True)
        pixels = np.uint8(255 * data.inputs[row].mean(axis=0)).reshape(3, 4)
        Image.fromarray(pixels).save(folder / f"{row}.png")
    Path("data.npz").rename("training-set.npz")
    cli("record net training-set.npz -o named.h5")
    assert "--held-out" in cli("calibrate named.h5 -o p --risk 40%", 2)
    cli("record pixels set:train -o train.h5")
    assert "--held-out" in cli("calibrate train.h5 -o p --risk 40% --rows :300", 2)
    assert "--held-out" in cli("chain train.h5 train.h5 -o p --risk 40%", 2)
    cli("calibrate train.h5 -o p --coverage 90% --rows :300")
    assert cli("evaluate train.h5 --policy p --json")["held_out"] == 0
    cli("calibrate train.h5 -o p --risk 40% --rows :300 --held-out")
    assert cli("evaluate train.h5 --policy p --json")["held_out"] == 100


def test_a_chain_says_where_the_pairing_of_rows_cannot_be_checked(cli):
    potentials, labels = walk(3000)
    for name, rows in (("a", np.argsort(labels)), ("b", np.lexsort((-np.arange(3000), labels)))):
        np.savez(name, potentials=potentials[rows], labels=labels[rows])
    np.savez("c", potentials=potentials, labels=labels)
    assert "cannot be checked" in cli("chain a.npz b.npz -o p --risk 10% --score margin")
    result = cli("evaluate a.npz --fallback b.npz --policy p --json")
    assert not result["chain"]["pairing_checked"]
    blocks = np.lexsort((labels, np.arange(3000) // 300))
    np.savez("d", potentials=potentials[blocks], labels=labels[blocks])
    assert not cli("chain d.npz d.npz -o p --risk 10% --score margin --json")["pairing_checked"]
    assert cli("chain c.npz c.npz -o p --risk 10% --score margin --json")["pairing_checked"]

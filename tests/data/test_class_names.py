"""Classes meet outputs by name. Where a network has no names, its answers check the order."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from builders import needs, toy_task
from image_files import NUMBERS, recorded, write_images

import lava_reject as lr
from lava_reject.evaluation.inputs import inputs_of
from lava_reject.training.recipe import load_recipe

ANIMALS = ("cat", "dog", "fox")
NAMES = (*ANIMALS, "gnu", "hen", "ibis", "jay", "koi", "lynx", "mole")


@pytest.fixture
def few(digits):
    return digits.take(":40")


def test_names_are_stored_and_leave_the_fingerprint_alone(dcsnn, tmp_path):
    lr.save_network(replace(dcsnn, class_names=NAMES), tmp_path)
    assert lr.load_network(tmp_path).class_names == NAMES
    assert lr.load_network(tmp_path).fingerprint == dcsnn.fingerprint
    with pytest.raises(lr.InputError, match="3 class names, but the network has 10"):
        replace(dcsnn, class_names=ANIMALS)


def test_folders_are_matched_by_name_whatever_their_case(dcsnn, few, tmp_path):
    folder = write_images(tmp_path / "data", few, ["cat", "Dog", *NAMES[2:]])
    log = recorded(replace(dcsnn, class_names=NAMES), folder, tmp_path)
    assert np.array_equal(log.labels, few.labels)  # There is no 8 among them.
    assert log.spec.class_names == NAMES
    assert np.array_equal(inputs_of(folder, log)[:, 0], few.inputs)


def test_an_unknown_name_is_an_error(tmp_path):
    network, data = toy_task(30)
    data = replace(data, class_names=("dog", "fox", "wolf"))
    with pytest.raises(lr.InputError, match="'wolf' is not one of the network's: cat, dog, fox"):
        recorded(replace(network, class_names=ANIMALS), data, tmp_path)


def test_a_policy_matches_names_for_a_network_that_has_none(cli):
    _, data = toy_task(300, seed=1)
    kept = data.labels > 0
    np.savez(
        "new.npz",
        inputs=data.inputs[kept],
        labels=2 - data.labels[kept],
        class_names=["fox", "dog"],
    )
    cli("record net data.npz -o log.h5 --class-names cat,dog,fox")
    cli("calibrate log.h5 --coverage 90% --score margin -o p.policy")
    cli("run net new.npz --policy p.policy --target fast --decisions out.csv --names")
    with open("out.csv") as file:  # noqa: PTH123
        answers = np.array([row["class"] for row in csv.DictReader(file)])
    assert (answers == np.array(ANIMALS)[data.labels[kept]]).mean() > 0.8


@pytest.mark.parametrize(
    "names",
    [[f"class{n}" for n in range(1, 11)], NUMBERS, list(map(str, range(1, 11))), NAMES[::-1]],
)
def test_an_order_that_the_answers_contradict_is_refused(dcsnn, digits, tmp_path, names):
    data = digits.take(":70")
    folder = write_images(tmp_path / "data", data, names)
    with pytest.raises(lr.InputError, match=f"--class-names {','.join(names)}\\."):
        recorded(dcsnn, folder, tmp_path)
    log = recorded(dcsnn, folder, tmp_path, class_names=",".join(names))
    assert np.array_equal(log.labels, data.labels)


def test_labels_from_1_are_noticed_without_the_last_class(dcsnn, few, tmp_path):
    kept = few.labels < 9
    with pytest.raises(lr.InputError, match="--class-names 1,2,3"):
        recorded(dcsnn, lr.Dataset(few.inputs[kept], few.labels[kept] + 1), tmp_path)
    kept = few.labels > 0
    assert len(recorded(dcsnn, lr.Dataset(few.inputs[kept], few.labels[kept]), tmp_path)) == 35


def test_a_network_that_was_trained_in_sorted_order_needs_no_names(dcsnn, digits, tmp_path):
    data, names = digits.take(":70"), sorted(f"class{n}" for n in range(1, 11))
    log = recorded(dcsnn, write_images(tmp_path / "data", data, names), tmp_path)
    assert np.array_equal(log.labels, data.labels)


def test_numbered_folders_that_were_sorted_as_text_are_noticed(tmp_path):
    from lava_reject.network import Dense, Layer, Network

    order = sorted(range(11), key=str)
    network = Network((11,), [Layer(Dense(np.eye(11, dtype=int)))], 2)
    data = lr.Dataset(np.eye(11, dtype=bool)[:, None].repeat(2, axis=1), order)
    with pytest.raises(lr.InputError, match="--class-names 0,1,10,2,3"):
        recorded(network, data, tmp_path)
    log = recorded(network, data, tmp_path, class_names=list(map(str, order)))
    assert log.labels.tolist() == list(range(11))


def test_a_trained_dcsnn_keeps_its_names(digits, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'model = "dcsnn"\n[[hidden]]\nfeatures = 4\nkernel = 5\nthreshold = 15\nwinners = 2\n'
        "radius = 3\npool = 4\nepochs = 1\n[readout]\nfeatures_per_class = 1\nkernel = 3\n"
        "epochs = 1"
    )
    data = digits.take(":70")
    folder = write_images(
        tmp_path / "train", data, NAMES, save=lambda image, to: image.convert("RGB").save(to)
    )
    lr.train(tmp_path / "recipe.toml", folder, tmp_path / "net")
    assert lr.load_network(tmp_path / "net").class_names == NAMES
    assert recorded(tmp_path / "net", folder, tmp_path).trained_on.all()


@needs("lava.lib.dl")
def test_a_trained_net_file_keeps_its_names(digits, tmp_path):
    import torch

    torch.set_num_threads(1)
    recipe = load_recipe("slayer-mnist", hidden=(8,), steps=4, epochs=1)
    data = replace(digits.take(":70"), class_names=("Käfer", *NAMES[1:]))
    lr.train(recipe, data, tmp_path / "a.net", class_names=data.class_names[::-1])
    assert lr.load_network(tmp_path / "a.net").class_names == data.class_names[::-1]

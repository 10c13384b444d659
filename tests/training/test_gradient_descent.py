"""ASF-BP, the SLAYER recipe, and Experiment 2."""

import numpy as np
import pytest
from builders import needs, needs_lava, python
from event_files import random_events, write_aedat2, write_aedat4

import lava_reject as lr
from lava_reject.data.folders import CIFAR10
from lava_reject.network import Layer, Network, Pool
from lava_reject.training import checkpoint
from lava_reject.training.recipe import load_recipe, named_recipes

pytestmark = needs("torch")


@pytest.fixture(autouse=True)
def one_thread():
    """Later tests fork, which torch's threads would not survive."""
    import torch

    torch.set_num_threads(1)


def vgg(shape, steps, **changes):
    import torch

    from lava_reject.training.vgg import Vgg

    frame = Network(shape, [Layer(Pool(1))], steps, graded=True)
    return Vgg(load_recipe("vgg7-cifar10-dvs", **changes), frame, 10, torch.device("cpu"), 0)


def test_the_published_size():
    shapes = vgg((2, 42, 42), 100).network().shapes
    wide, half = (64, 42, 42), (128, 21, 21)
    assert shapes[1:] == (
        wide,
        wide,
        (64, 21, 21),
        half,
        half,
        (256, 21, 21),
        (256, 10, 10),
        (1024,),
        (10,),
    )


def test_the_gpus_simulator_gives_the_engines_integers():
    import torch

    from lava_reject.training import torch_engine

    frames = np.random.default_rng(0).poisson(0.2, (5, 12, 2, 11, 9)).astype(np.uint8)
    model = vgg((2, 11, 9), 12, width=0.1)
    model.start(frames)
    network = model.network()
    totals, sums = torch_engine.spike_totals(network, torch.tensor(frames).float())
    simulator = lr.Simulator(network)
    for theirs, ours in zip(totals, simulator.spike_totals(network.encode(frames)), strict=False):
        assert ours.any()
        assert np.array_equal(theirs, ours)
    assert np.array_equal(64 * sums, simulator.run(frames).potentials[:, -1])


def test_the_gradient_is_the_published_rule():
    """By hand, for the last two layers."""
    frames = np.random.default_rng(0).poisson(0.2, (6, 10, 2, 8, 8)).astype(np.uint8)
    model, labels = vgg((2, 8, 8), 10, width=0.1), np.arange(6)
    model.start(frames)
    model.loss(frames, labels, 0, np.random.default_rng(0)).backward()
    network = model.network()
    *_, pooled, hidden, _ = lr.Simulator(network).spike_totals(network.encode(frames))
    dense, readout = list(model.module.weights)[-2:]
    pooled = pooled.reshape(6, -1)
    total = pooled @ dense.detach().numpy().T
    error = 2 * (hidden @ readout.detach().numpy().T / 10 - np.eye(10)[labels]) / 6 / 10
    back = error @ readout.detach().numpy() * (total > 0) * hidden.sum() / total[total > 0].sum()
    assert np.allclose(readout.grad, error.T @ hidden, atol=1e-5)
    assert np.allclose(dense.grad, back.T @ pooled, atol=1e-5)
    assert np.abs(back).max() > 1e-4


def test_asf_bp_learns_and_resumes_to_the_same_network(digits, tmp_path, monkeypatch):
    small = lr.Dataset(digits.inputs[:2400, ::2, ::2], digits.labels[:2400])
    recipe = load_recipe("vgg7-nmnist", width=0.125, epochs=3, steps=16, shift=0, prefixes=(12, 16))
    whole = lr.train(recipe, small, tmp_path / "whole")
    assert whole.validation_accuracy > 0.7
    keep = checkpoint.Checkpoints.keep

    def interrupt(self, state):
        keep(self, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoints, "keep", interrupt)
        with pytest.raises(KeyboardInterrupt, match="resumes"):
            lr.train(recipe, small, tmp_path / "broken")
    lr.train(recipe, small, tmp_path / "broken")
    assert lr.load_network(tmp_path / "broken").fingerprint == whole.network.fingerprint
    assert [path.name for path in (tmp_path / "broken").iterdir()] == ["network.npz"]


def test_the_shipped_vgg_follows_its_recipe_and_reaches_98_percent(shared, raw_nmnist, tmp_path):
    network = lr.load_network("vgg7-nmnist")
    assert (
        network.shapes
        == vgg((2, 34, 34), 9, width=load_recipe("vgg7-nmnist").width).network().shapes
    )
    result = lr.record(network, shared / "nmnist/test-frames.npz", tmp_path / "l.h5")
    assert result.accuracy >= 0.98
    assert not lr.ProbeLog.open(result.log).trained_on.any()
    assert lr.record(network, raw_nmnist, tmp_path / "l.h5").accuracy >= 0.96


@pytest.mark.parametrize("name", named_recipes())
def test_every_shipped_recipe_loads(name):
    assert name.startswith(load_recipe(name).model)


@needs_lava
@needs("lava.lib")
def test_slayer_trains_to_a_net_file_that_netx_loads(tmp_path):
    (tmp_path / "conv.toml").write_text(
        'model = "slayer"\nchannels = [3]\nhidden = [12]\ndelays = true\nsteps = 6\nepochs = 1\n'
    )
    script = """
    import multiprocessing
    multiprocessing.set_start_method("spawn")
    import torch
    import lava_reject as lr
    from lava_reject.training import slayer

    torch.set_num_threads(1)
    accuracies, predict = [], slayer.Slayer.predict
    slayer.Slayer.predict = lambda *given: accuracies.append(predict(*given)) or accuracies[-1]
    digits = lr.load_data("mnist:test")
    result = lr.train("slayer-mnist", digits, "a.net", rows=":3000", epochs=1)
    log = lr.ProbeLog.open(lr.record("a.net", digits, "l.h5").log)
    assert result.validation_accuracy > 0.7, result
    assert log.trained_on.tolist() == [True] * 3000 + [False] * 7000
    import numpy as np
    held = np.sort(np.random.default_rng(0).permutation(3000)[-250:])
    assert np.array_equal(accuracies[-1], log.read().predicted[held])

    network = lr.train("conv.toml", digits, "folder", rows=":200").network
    assert network.shapes == ((1, 28, 28), (3, 14, 14), (12,), (10,))
    for path in ("folder", "folder/network.net"):
        assert lr.load_network(path).fingerprint == network.fingerprint
    assert multiprocessing.get_start_method() == "spawn"
    multiprocessing.set_start_method(None, force=True)  # NetX sets its own.
    from lava.lib.dl import netx
    assert [len(netx.hdf5.Network(path)) for path in ("a.net", "folder/network.net")] == [2, 3]
    """
    result = python(script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("aedat", write_aedat2), pytest.param("aedat4", write_aedat4, marks=needs("aedat"))],
)
def test_experiment_2_on_files_laid_out_as_cifar10_dvs(tmp_path, suffix, write):
    for label, name in enumerate(CIFAR10):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(5):
            events = random_events(5 * label + number, count=3000, label=label)
            write(tmp_path / "data" / name / f"cifar10_{name}_{number}.{suffix}", events)
    options = {"width": 0.03, "epochs": 1, "budget": 20}
    result = lr.reproduce("cifar10-dvs", data=tmp_path / "data", output=tmp_path / "out", **options)
    assert (result.emulated, result.samples) == (False, 10)
    assert lr.load_network(tmp_path / "out/network").input_shape == (2, 42, 42)
    assert lr.ProbeLog.open(tmp_path / "out/train.h5").read().potentials.shape == (40, 100, 10)
    text = (tmp_path / "out/tables.md").read_text()
    assert all(part in text for part in ("Table IV, on CIFAR10-DVS", "21.86 (0.087)", "(1.085)"))
    assert (tmp_path / "out/figure-7.png").read_bytes()[:4] == b"\x89PNG"


def test_experiment_2_on_images_says_everywhere_that_it_is_emulated(tmp_path, digits):
    from PIL import Image

    for row in range(40):
        (tmp_path / f"data/{digits.labels[row]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(digits.inputs[row]).save(tmp_path / f"data/{digits.labels[row]}/{row}.png")
    options = {"width": 0.03, "epochs": 1, "budget": 20}
    result = lr.reproduce("cifar10-dvs", data=tmp_path / "data", output=tmp_path / "out", **options)
    assert result.emulated
    assert all("emulated" in table.title for table in result.tables)
    assert all(path.name.startswith("emulated-") for path in (tmp_path / "out").iterdir())


def test_the_talks_table(tmp_path, digits):
    """On digits that are stored as Yale B's faces are."""
    from scipy.io import savemat

    images = np.pad(digits.inputs[:500], ((0, 0), (2, 2), (2, 2))).swapaxes(1, 2)
    (tmp_path / "yaleb").mkdir()
    savemat(
        tmp_path / "yaleb/a.mat",
        {"fea": images.reshape(500, -1), "gnd": digits.labels[:500, None] + 1},
    )
    result = lr.reproduce("neighbours", data=tmp_path, output=tmp_path / "out", epochs=3)
    (talk, *ours), _ = result.tables[0].rows, result.files
    assert result.missing == ("MNIST", "CIFAR-10")
    assert talk == [
        "Yale B",
        "the talk's CNN",
        "94.20",
        "97.97 / 94.21",
        "99.42 / 85.75",
        "100.00 / 74.90",
    ]
    reference, log = (lr.ProbeLog.open(tmp_path / f"out/yaleb-{s}.h5") for s in ("train", "test"))
    distances = np.abs(log.read().features[:, None].astype(int) - reference.read().features) ** 2
    nearest = reference.labels[distances.sum(axis=2).argsort(axis=1)[:, :5]]
    answered = (nearest == log.read().predicted[:, None]).all(axis=1)
    assert ours[2][1] == "hidden layer, Euclidean"
    assert float(ours[2][4].split("/")[1]) == pytest.approx(100 * answered.mean(), abs=3)
    assert answered.any()

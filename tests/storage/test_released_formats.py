"""A sample of each stored format, from each release that changed one, still opens."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import toy_task

import lava_reject as lr
from lava_reject.hardware.target import load_target
from lava_reject.training.checkpoint import Checkpoint, Checkpoints

SAMPLES = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("folder", sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)
def test_stored_files_of_every_format_version_open_and_agree(folder):
    network, log = lr.load_network(folder), lr.ProbeLog.open(folder / "toy.h5")
    data = toy_task(len(log), seed=1)[1]
    assert network.fingerprint == log.spec.fingerprint
    assert np.array_equal(lr.Simulator(network).run(data.inputs).potentials, log.read().potentials)
    stored = np.genfromtxt(folder / "decisions.csv", delimiter=",", names=True)
    decisions = lr.evaluate(log, folder / "toy.policy").decisions
    for name in ("label", "accepted", "step", "confidence"):
        assert getattr(decisions, name) * 1.0 == pytest.approx(stored[name], rel=1e-4)


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_a_chain(version):
    log = SAMPLES / version / "toy.h5"
    result = lr.evaluate(log, log.with_suffix(".chain"), fallback=log)
    assert result.risk_bound == 0.2
    assert 0 < result.chain.passed_on < result.coverage


def test_a_recording_that_broke_off(tmp_path):
    folder = shutil.copytree(SAMPLES / "v2", tmp_path / "v2")
    whole = lr.ProbeLog.open(folder / "toy.h5")
    result = lr.record(folder, toy_task(len(whole), seed=1)[1], folder / "cut.h5")
    assert result.resumed == 5
    assert np.array_equal(lr.ProbeLog.open(result.log).read().potentials, whole.read().potentials)


def test_a_checkpoint():
    state = Checkpoints(SAMPLES / "v2/checkpoint.npz", Checkpoint("sample")).latest
    assert (state.epoch, state.finished[0].tolist()) == (3, [[1, 0], [0, 1]])


def test_a_target():
    target = load_target(SAMPLES / "v2/target.toml")
    assert (target.host.partition, target.limits.cores_per_chip.value) == ("oheogulch", 112)


def test_our_group_in_a_net_file():
    network = lr.load_network(SAMPLES / "v2/trained.net")
    assert type(network.encoder).__name__ == "LatencyEncoder"
    assert network.training_ids.tolist() == [7, 9]

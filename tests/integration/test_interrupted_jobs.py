"""Signals and a full disk. Each strikes a process that the test started, from within."""

import warnings

import h5py
import numpy as np
import pytest
from builders import python, toy_task

import lava_reject as lr
from lava_reject.logs import resuming
from lava_reject.logs.writer import LogWriter

pytestmark = pytest.mark.filterwarnings("ignore:.*has only the first")

# Runs the command, and breaks it at the given call of a function.
BREAKING = """
import os, pkgutil, resource, signal, sys
from lava_reject.cli import main
from lava_reject.logs import resuming
from lava_reject.training import checkpoint

fault, place, count, *arguments = sys.argv[1:]
resuming.SECONDS = checkpoint._SECONDS = 600 if fault == "full-at-once" else 0
owner, name = place.rsplit(".", 1)
owner, calls = pkgutil.resolve_name(owner), []
usual = getattr(owner, name)

def breaking(*given, **options):
    calls.append(0)
    if len(calls) == int(count) and fault.startswith("full"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (40, resource.RLIM_INFINITY))
    elif len(calls) == int(count) and fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif len(calls) == int(count) and fault.startswith("SIG"):
        signal.raise_signal(signal.Signals[fault])
    elif len(calls) == int(count):
        raise KeyboardInterrupt
    return usual(*given, **options)

setattr(owner, name, breaking)
sys.argv = ["lava-reject", *arguments]
main()
"""
STATUS = {"kill": -9, "ctrl-c": 130, "full": 2}
MORE = {"SIGTERM": 143, "SIGHUP": 129, "full-at-once": 2}


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder, (network, data) = tmp_path_factory.mktemp("given"), toy_task(9000)
    lr.save_network(network, folder)
    np.savez(folder / "data.npz", inputs=data.inputs, labels=data.labels)
    lr.calibrate(
        lr.record(network, data, folder / "log.h5").log,
        folder / "policy",
        coverage=0.5,
        score="margin",
    )
    return folder


def strike(fault, place, count, line, folder):
    result = python(BREAKING, fault, place, count, *line.split(), cwd=folder)
    assert result.returncode == (STATUS | MORE)[fault], result.stderr
    assert "Traceback" not in result.stderr
    assert fault != "full" or "could not be written, and is as it was" in result.stderr
    return result.stderr


def assert_same_log(path, other):
    ours, theirs = lr.ProbeLog.open(path), lr.ProbeLog.open(other)
    assert np.array_equal(ours.labels, theirs.labels)
    assert np.array_equal(ours.input_ids, theirs.input_ids)
    for name, array in theirs.read().arrays().items():
        assert np.array_equal(getattr(ours.read(), name), array)


@pytest.mark.parametrize("fault", [*STATUS, "SIGTERM", "SIGHUP"])
def test_record_harms_nothing_and_resumes(given, tmp_path, fault):
    (tmp_path / "out.h5").write_text("older")
    place = "lava_reject.logs.writer:LogWriter._store"
    strike(fault, place, 5, f"record {given} {given}/data.npz -o out.h5 --overwrite", tmp_path)
    assert (tmp_path / "out.h5").read_text() == "older"
    assert (tmp_path / "out.partial.h5").exists() == (fault not in ("kill", "full"))
    for left in set(tmp_path.iterdir()) - {tmp_path / "out.h5"}:
        with warnings.catch_warnings(), pytest.raises((lr.InputError, UserWarning)):
            warnings.simplefilter("error")
            lr.ProbeLog.open(left)
    result = lr.record(given, given / "data.npz", tmp_path / "out.h5", overwrite=True)
    assert result.resumed == 4 * 1024
    assert result.accuracy == lr.record(given, given / "data.npz", given / "again.h5").accuracy
    assert_same_log(result.log, given / "log.h5")
    assert list(tmp_path.iterdir()) == [result.log]


def test_a_disk_that_fills_before_the_first_note_leaves_nothing(given, tmp_path):
    place = "lava_reject.logs.writer:LogWriter._store"
    said = strike("full-at-once", place, 3, f"record {given} {given}/data.npz -o out.h5", tmp_path)
    assert "is as it was" in said and "resumes" not in said
    assert not list(tmp_path.iterdir())


def test_record_resumes_while_the_partial_log_is_open(given, tmp_path):
    place = "lava_reject.logs.writer:LogWriter._store"
    strike("ctrl-c", place, 5, f"record {given} {given}/data.npz -o out.h5", tmp_path)
    partial = lr.ProbeLog.open(tmp_path / "out.partial.h5")
    assert lr.record(given, given / "data.npz", tmp_path / "out.h5").resumed == len(partial) == 4096


@pytest.mark.parametrize("change", ["inputs", "options", "damage"])
def test_only_sound_rows_of_the_same_run_are_resumed(given, tmp_path, monkeypatch, change):
    network, data = toy_task(9000)
    usual = LogWriter._store
    monkeypatch.setattr(resuming, "SECONDS", 0)

    def breaking(log, arrays):
        if log.samples == 4096:
            raise KeyboardInterrupt
        usual(log, arrays)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="resumes"):
        patch.setattr(LogWriter, "_store", breaking)
        lr.record(network, data, tmp_path / "out.h5")
    steps = None
    if change == "inputs":
        data.inputs[2500, 0] ^= True
    elif change == "options":
        data, steps = lr.Dataset(data.inputs[:, :7], data.labels), 7
    else:
        with h5py.File(tmp_path / "out.partial.h5", "a") as file:
            file["features"][2500, 3] += 1
    result = lr.record(network, data, tmp_path / "out.h5", steps=steps)
    assert result.resumed == (0 if change == "options" else 2048)
    assert_same_log(result.log, lr.record(network, data, tmp_path / "fresh.h5", steps=steps).log)


@pytest.mark.parametrize("fault", STATUS)
@pytest.mark.parametrize("command", ["calibrate", "run"])
def test_a_policy_or_decisions_file_stays_as_it_was(given, tmp_path, fault, command):
    (tmp_path / "out.x").write_text("older")
    if command == "calibrate":
        line, place = (
            f"calibrate {given}/log.h5 -o out.x --risk 9% --score margin",
            "numpy.savez_compressed",
        )
    else:
        line = (
            f"run {given} {given}/data.npz --policy {given}/policy --target fast --decisions out.x"
        )
        place = "lava_reject.policy:Decider.review"
    strike(fault, place, 1 if command == "calibrate" else 5, f"{line} --overwrite", tmp_path)
    assert (tmp_path / "out.x").read_text() == "older"
    assert all("partial" in path.name for path in tmp_path.iterdir() if path.name != "out.x")
    lr.Policy.load(given / "policy").save(tmp_path / "out.x")
    assert not list(tmp_path.glob(".*"))


RECIPE = """
model = "dcsnn"
hidden = [{features = 4, kernel = 5, threshold = 10, winners = 2, radius = 2, pool = 4, epochs = 1}]
readout = { features_per_class = 1, kernel = 3, epochs = 4 }
"""


@pytest.mark.parametrize("fault", STATUS)
def test_train_harms_nothing_and_resumes(given, tmp_path, fault):
    (tmp_path / "r.toml").write_text(RECIPE)
    lr.save_network(older := lr.load_network(given), tmp_path / "out")
    place = "lava_reject.training.checkpoint:Checkpoints.keep"
    strike(fault, place, 4, "train r.toml mnist:test --rows :300 -o out --overwrite", tmp_path)
    assert lr.load_network(tmp_path / "out").fingerprint == older.fingerprint
    assert (tmp_path / "out/checkpoint.npz").exists()
    resumed, whole = (
        lr.train(tmp_path / "r.toml", "mnist:test", tmp_path / name, rows=":300", overwrite=True)
        for name in ("out", "whole")
    )
    assert resumed.network.fingerprint == whole.network.fingerprint

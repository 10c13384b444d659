"""Outputs that exist already: files with a mode, FIFOs, devices and descriptors."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from builders import python, toy_task, walk

import lava_reject as lr
from lava_reject.storage.writing import atomic, keeping_finished


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("old", [0o600, 0o640, 0o444, 0o775])
def test_an_existing_output_keeps_its_mode_and_its_scratch_is_private(tmp_path, old):
    (path := tmp_path / "a.csv").touch()
    path.chmod(old)
    with atomic(path) as scratch:
        scratch.write_text("new")
        assert mode(scratch) == 0o600
    assert (path.read_text(), mode(path)) == ("new", old)


def test_a_log_keeps_its_mode_and_a_new_one_follows_the_umask(tmp_path):
    (usual := tmp_path / "usual").touch()
    path = lr.record(*toy_task(5), tmp_path / "a.h5").log
    assert mode(path) == mode(usual)
    path.chmod(0o600)
    assert mode(lr.record(*toy_task(5), path).log) == 0o600


def test_another_group_gains_no_access(tmp_path, monkeypatch):
    (path := tmp_path / "a").touch()
    path.chmod(0o660)
    try:
        os.chown(path, -1, group := os.getgid() + 1)
    except OSError:
        pytest.skip("this user cannot give a file another group")
    with atomic(path):
        pass
    assert (path.stat().st_gid, mode(path)) == (group, 0o660)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    with atomic(path):
        pass
    assert mode(path) == 0o600


@pytest.mark.parametrize("name", ["a.csv", "a.html", "a.policy", "a.h5"])
def test_a_fifo_is_written_through(tmp_path, name):
    log = lr.ProbeLog.from_arrays(*walk())
    policy = lr.calibrate(log, coverage=0.8, score="margin").policy
    write = {
        "a.csv": lambda path: lr.evaluate(log, policy, decisions=path),
        "a.html": lambda path: lr.evaluate(log, policy, report=path),
        "a.policy": policy.save,
        "a.h5": lambda path: lr.record(*toy_task(5), path),
    }[name]
    os.mkfifo(fifo := tmp_path / name)
    holder = os.open(fifo, os.O_RDWR)  # So that neither side can wait for the other for ever.
    with fifo.open("rb") as reader, ThreadPoolExecutor() as pool:
        read = pool.submit(reader.read)
        try:
            write(fifo)
        finally:
            os.close(holder)
    (copy := tmp_path / "copy").write_bytes(read.result())
    assert fifo.is_fifo() and set(tmp_path.iterdir()) == {fifo, copy}
    if name == "a.h5":
        assert len(lr.ProbeLog.open(copy)) == 5
    elif name == "a.policy":
        assert lr.Policy.load(copy).threshold == policy.threshold
    else:
        assert copy.read_text().count("\n") == 601 or "</html>" in copy.read_text()


def test_a_device_is_written_through():
    reader, writer = os.openpty()
    for writing in (atomic, lambda path: keeping_finished(path, lambda: 1)):
        with writing(os.ttyname(writer)) as path:
            path.write_text("seven")
        assert os.read(reader, 99) == b"seven"
    os.close(reader)
    os.close(writer)


def test_decisions_to_stdout_join_what_the_shell_has_written_there(tmp_path):
    potentials, labels = walk()
    np.savez(tmp_path / "log.npz", potentials=potentials, labels=labels)
    lr.calibrate(tmp_path / "log.npz", tmp_path / "p", coverage=0.8, score="margin")
    (tmp_path / "all.txt").write_text("earlier\n")
    script = """
    import os
    from lava_reject.cli import main
    os.dup2(os.open("all.txt", os.O_WRONLY | os.O_APPEND), 1)
    main()
    """
    line = "evaluate log.npz --policy p --decisions /dev/stdout --json"
    assert python(script, *line.split(), cwd=tmp_path).returncode == 0
    first, header, *rows, summary = (tmp_path / "all.txt").read_text().splitlines()
    assert (first, header[:7], len(rows), summary[0]) == ("earlier", "sample,", 600, "{")

"""Lava runs that go wrong. Signals go only to processes that the test itself started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from builders import needs_lava, python, toy_task

import lava_reject as lr
from lava_reject.policy.rule import Rule

pytestmark = [needs_lava, pytest.mark.filterwarnings("ignore:.*has only the first")]


def shared_memory(processes):
    """What these have mapped. Other tests may be running Lava at the same time."""
    paths = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            paths |= {Path(region.path) for region in process.memory_maps()}
    return {path for path in paths if path.is_relative_to("/dev/shm")}


def alive(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return [process for process in processes if running(process)]


def lava_processes(parent):
    """The supervisor, and the processes of its runtime."""
    for child in parent.children():
        family = [one for one in child.children() if one.cmdline() == parent.cmdline()]
        if family:
            return child, family
    return None, []


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    network, data = toy_task(100_000)
    lr.save_network(network, folder)
    np.savez(folder / "data.npz", inputs=data.inputs, labels=data.labels)
    log = lr.record(network, data, folder / "log.h5", rows=":500").log
    lr.calibrate(log, folder / "policy", coverage=0.5, score="margin")
    return folder


FAULTS = {
    "child killed": (lambda main, supervisor, family: family[1].kill(), 3, "process was killed"),
    "child stuck": (lambda main, supervisor, family: family[1].suspend(), 3, "no progress for 2 s"),
    "supervisor killed": (lambda main, supervisor, family: supervisor.kill(), 3, "was killed"),
    "supervisor stuck": (lambda main, supervisor, family: supervisor.suspend(), 3, "no progress"),
    "ctrl-c": (
        lambda main, supervisor, family: os.killpg(main.pid, signal.SIGINT),
        130,
        "Interrupted",
    ),
    "caller killed": (lambda main, supervisor, family: main.kill(), -9, ""),
}


@pytest.mark.parametrize("target", ["lava-cpu", "loihi2-sim"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_the_run_cleanly(long_job, tmp_path, fault, target):
    strike, status, message = FAULTS[fault]
    recording = target == "lava-cpu"
    job = [long_job, long_job / "data.npz", "--target", target, "--timeout", "2"]
    if recording:
        arguments = ["record", *job, "-o", tmp_path / "out.h5"]
    else:
        arguments = [
            "run",
            *job,
            "--policy",
            long_job / "policy",
            "--decisions",
            tmp_path / "out.csv",
        ]
    main = subprocess.Popen(
        [sys.executable, "-m", "lava_reject", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        deadline = time.monotonic() + 90
        while not list(tmp_path.glob(".resume-*" if recording else "*")):  # Until Lava is running.
            assert main.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        time.sleep(1)
        everyone = psutil.Process(main.pid).children(recursive=True)
        segments = shared_memory(everyone)
        strike(main, *lava_processes(psutil.Process(main.pid)))
        _, errors = main.communicate(timeout=20)
    finally:
        main.kill()
    assert main.returncode == status, errors
    assert message in errors
    assert "Traceback" not in errors
    assert not alive(everyone)
    assert segments and not any(path.exists() for path in segments)
    assert not list(tmp_path.glob("out.[hc]*"))
    if fault != "caller killed":
        (kept,) = tmp_path.glob("[!.]*")
        count = len(lr.ProbeLog.open(kept)) if recording else len(kept.read_text().splitlines()) - 1
        assert f"first {count:,} samples are kept in {kept}" in errors


def test_an_exception_in_a_process_is_reported(long_job, monkeypatch):
    caller, conclude = os.getpid(), Rule.conclude

    def failing(*arguments):
        return conclude(*arguments) if os.getpid() == caller else 1 / 0

    monkeypatch.setattr(Rule, "conclude", failing)
    for target in ("lava-cpu", "loihi2-sim"):
        with pytest.raises(lr.RunError, match=r"Rejector process failed: ZeroDivisionError"):
            lr.run(long_job, long_job / "data.npz", long_job / "policy", target=target)


def test_decisions_arrive_while_the_run_goes_on(long_job):
    def enough(batch):
        raise TimeoutError(len(batch))

    with pytest.raises(TimeoutError) as caught:
        lr.run(long_job, long_job / "data.npz", long_job / "policy", on_decisions=enough)
    assert 0 < caught.value.args[0] < 100_000


def test_200_runs_leak_nothing(long_job):
    result = python(
        """
        import resource, sys
        import psutil
        import lava_reject as lr
        import lava_reject.backends.lava.graph

        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        folder, me, usage = sys.argv[1], psutil.Process(), []
        data = lr.load_data(folder + "/data.npz").take(":2")
        for number in range(200):
            assert lr.run(folder, data, folder + "/policy").samples == 2
            usage.append((me.num_fds(), len(me.children()), me.num_threads(), me.memory_info().rss))
        assert usage[-1][:3] == usage[10][:3], (usage[10], usage[-1])
        assert usage[-1][3] - usage[10][3] < 10e6, (usage[10], usage[-1])
        """,
        long_job,
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_a_run_leaves_the_callers_start_method_alone(long_job):
    result = python(
        """
        import multiprocessing, sys
        import lava_reject as lr

        multiprocessing.set_start_method("spawn")
        folder = sys.argv[1]
        assert lr.run(folder, folder + "/data.npz", folder + "/policy", rows=":3").samples == 3
        assert multiprocessing.get_start_method() == "spawn" and "lava" not in sys.modules
        """,
        long_job,
    )
    assert (result.returncode, result.stderr) == (0, "")

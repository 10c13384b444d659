"""A command whose reader leaves, or which is sent a signal."""

import os
import signal
import subprocess
import sys
import time
import weakref

import numpy as np
import psutil
import pytest
from builders import walk

import lava_reject as lr
from lava_reject.cli.process import ending_in_order
from lava_reject.runtime import parallel

COMMAND = [sys.executable, "-m", "lava_reject"]
forks = pytest.mark.skipif(
    sys.platform != "linux" or parallel.cores() < 2, reason="searches need no workers here"
)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    potentials, labels = walk()
    np.savez("log.npz", potentials=potentials, labels=labels)
    return "log.npz"


def status_with_no_reader(line, unbuffered=""):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        options = {"env": os.environ | {"PYTHONUNBUFFERED": unbuffered}, "timeout": 300}
        return subprocess.call([*COMMAND, *line.split()], stdout=closed, stderr=closed, **options)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_changes_neither_the_work_nor_the_status(log, unbuffered):
    line = f"calibrate {log} -o p --score margin --risk "
    assert status_with_no_reader(line + "30%", unbuffered) == 0
    assert lr.Policy.load("p").certificate.risk == 0.3
    assert status_with_no_reader("evaluate absent --policy p", unbuffered) == 2


def test_a_reader_of_decisions_that_leaves_is_no_refusal(log):
    lr.calibrate(log, "p", coverage=0.8, score="margin")
    assert status_with_no_reader(f"evaluate {log} --policy p --decisions /dev/stdout") == 141


def waited_for(condition):
    end = time.monotonic() + 120
    while not condition() and time.monotonic() < end:
        time.sleep(0.02)
    return condition()


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@forks
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9)])
def test_no_worker_outlives_its_command(log, name, status):
    line = f"compare {log} --scores time-filter --folds 2 --budget 1000000"
    command, workers = psutil.Popen([*COMMAND, *line.split()], stderr=subprocess.PIPE), []
    try:
        assert waited_for(lambda: len(command.children()) >= 2)
        workers = command.children()
        assert waited_for(lambda: all(worker.num_threads() > 1 for worker in workers))
        command.send_signal(signal.Signals[name])
        assert b"Traceback" not in command.communicate(timeout=60)[1]
        assert command.returncode == status
        assert waited_for(lambda: not any(map(running, workers)))
    finally:
        for process in filter(running, [command, *workers]):
            process.kill()


@forks
def test_a_killed_worker_is_a_failed_run():
    with pytest.raises(lr.RunError, match="worker process was killed"):
        list(parallel.in_processes(os._exit, [1, 1]))


def test_a_signal_that_strikes_a_finaliser_is_not_lost():
    with pytest.raises(SystemExit, match="143"), ending_in_order():
        watched = set()
        reference = weakref.ref(watched, lambda _: signal.raise_signal(signal.SIGTERM))
        del watched
        waited_for(reference)


def test_a_hangup_stays_ignored_under_nohup():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with ending_in_order():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, usual)

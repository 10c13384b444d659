"""Shards, and a Dask cluster on this machine's loopback."""

import os
import signal

import numpy as np
import pytest
from builders import needs, python, toy_task, walk
from hypothesis import given
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.logs.shards import Joined
from lava_reject.logs.writer import LogWriter


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=5),
    st.integers(0, 30),
    st.integers(0, 30),
    st.integers(1, 7),
)
def test_joined_arrays_slice_as_one(sizes, start, stop, step):
    whole = np.arange(sum(sizes))
    joined = Joined(np.split(whole, np.cumsum(sizes)[:-1]))
    if start < min(stop, len(whole)):
        assert np.array_equal(joined[start:stop:step], whole[start:stop:step])


def test_shards_read_as_one_log(tmp_path):
    network, data = toy_task(3000)
    whole = lr.record(network, data, tmp_path / "whole.h5").log
    for name, rows in (("c", "0:700"), ("a", "700:701"), ("b", "701:")):
        lr.record(network, data, tmp_path / f"parts/{name}.h5", rows=rows)
    policies = [lr.calibrate(log, risk="5%").policy for log in (whole, tmp_path / "parts")]
    assert policies[0].certificate == policies[1].certificate
    assert (
        lr.evaluate(tmp_path / "parts", policies[0]).decisions
        == lr.evaluate(whole, policies[1]).decisions
    )
    with pytest.raises(lr.InputError, match=r"c\.h5 ends before row 700.* missing"):
        lr.ProbeLog.open([tmp_path / "parts/b.h5", tmp_path / "parts/c.h5"])
    lr.record(network, lr.Dataset(data.inputs[:, :7]), tmp_path / "parts/d.h5", steps=7)
    with pytest.raises(lr.InputError, match=r"d\.h5 cannot be a shard .*steps 7, not 8"):
        lr.ProbeLog.open(tmp_path / "parts")


def test_shards_from_another_simulator_follow_their_numbers(tmp_path):
    potentials, labels = walk(110)
    for part in range(11):
        rows = slice(10 * part, 10 * part + 10)
        np.savez(tmp_path / f"part-{part}.npz", potentials=potentials[rows], labels=labels[rows])
    log = lr.ProbeLog.open(tmp_path)
    assert np.array_equal(log.read().potentials, potentials)
    assert np.array_equal(log.labels, labels)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@needs("distributed")
def test_a_cluster_records_the_same_and_a_killed_worker_loses_nothing(
    client, tmp_path, monkeypatch
):
    network, data = toy_task(30_000)
    alone = lr.ProbeLog.open(lr.record(network, data, tmp_path / "a.h5").log)
    usual, victims = LogWriter.append, list(client.run(os.getpid).values())

    def append(log, *given, **columns):
        if log.samples > 5000 and victims:  # Both, so that no copy of the network is left.
            for pid in (victims.pop(), victims.pop()):
                os.kill(pid, signal.SIGKILL)
        usual(log, *given, **columns)

    monkeypatch.setattr(LogWriter, "append", append)
    spread = lr.ProbeLog.open(
        lr.record(network, data, tmp_path / "b.h5", scheduler=client.scheduler.address).log
    )
    assert not victims
    assert np.array_equal(spread.input_ids, alone.input_ids)
    for name, array in alone.read().arrays().items():
        assert np.array_equal(getattr(spread.read(), name), array)


@needs("distributed")
@pytest.mark.parametrize("separate", [False, True])
def test_a_cluster_compares_the_same(client, tmp_path, separate):
    log, other = (lr.record(*toy_task(900, seed), tmp_path / f"{seed}.h5").log for seed in (0, 1))
    options = {"reference": other if separate else None, "budget": 40, "folds": 2}
    alone, spread = (lr.compare(log, scheduler=where, **options) for where in (None, client))
    assert spread.table() == alone.table()
    for name, result in alone.scores.items():
        assert np.array_equal(result.folds[0].confidence, spread.scores[name].folds[0].confidence)


def test_one_machine_never_needs_dask(tmp_path):
    script = """
    import sys
    sys.modules["distributed"] = sys.modules["dask"] = None
    import lava_reject as lr
    lr.compare(lr.record("dcsnn-mnist", "mnist:test", "l.h5", rows=":50").log, scores="margin")
    lr.compare("l.h5", scheduler="nowhere")
    """
    assert "extra 'dask'" in python(script, cwd=tmp_path).stderr.splitlines()[-1]


def test_shards_that_overlap_from_the_start_are_refused(tmp_path):
    network, data = toy_task(100)
    for stop in (50, 100):
        lr.record(network, data, tmp_path / f"{stop}.h5", rows=f":{stop}")
    with pytest.raises(lr.InputError, match="start with the same samples"):
        lr.ProbeLog.open(tmp_path)

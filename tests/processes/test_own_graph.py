"""The Processes in a graph that a user builds, in a script of their own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from builders import needs_lava

pytestmark = needs_lava

PRELUDE = """
import numpy as np
from builders import toy_task, walk
from lava.magma.core.run_conditions import RunSteps
from lava.magma.core.run_configs import Loihi2SimCfg
from lava.proc.dense.process import Dense
from lava.proc.io import sink, source
from lava.proc.lif.process import LIFReset

import lava_reject as lr
from lava_reject.processes import FastNetwork, Probe, Rejector, Source, read_decisions

def finish(steps, tag, *ports):
    sinks = [sink.RingBuffer(shape=port.shape, buffer=steps) for port in ports]
    for port, one in zip(ports, sinks):
        port.connect(one.a_in)
    sinks[0].run(RunSteps(steps), Loihi2SimCfg(select_tag=tag))
    try:
        return [one.data.get().T for one in sinks]
    finally:
        sinks[0].stop()
"""


def run_script(folder, script):
    (folder / "neighbour.py").write_text("print('the neighbour ran')")
    path = f"import sys; sys.path.append({str(Path(__file__).parents[1] / 'support')!r})"
    (folder / "mine.py").write_text(path + PRELUDE + textwrap.dedent(script))
    result = subprocess.run(
        [sys.executable, folder / "mine.py"], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert "the neighbour ran" not in result.stdout


def test_a_floating_point_graph_keeps_its_fractions(tmp_path):
    run_script(
        tmp_path,
        """
        random = np.random.default_rng(0)
        weights, spikes = random.random((3, 5)) / 4, random.random((30, 4, 5)) < 0.5
        log = lr.ProbeLog.from_arrays((spikes @ weights.T).cumsum(axis=1))
        policy = lr.calibrate(log, coverage=0.5, score="margin").policy

        feed = source.RingBuffer(data=spikes.reshape(-1, 5).T * 1.0)
        dense = Dense(weights=weights)
        lif = LIFReset(shape=(3,), du=1, dv=0, vth=1e9, reset_interval=4, reset_offset=2)
        feed.s_out.connect(dense.s_in)
        dense.a_out.connect(lif.a_in)
        probe = Probe((3,), steps=4, delay=1)
        probe.watch(lif.v)
        rejector = Rejector(policy, probe)
        (messages,) = finish(120 + probe.latency, "floating_pt", rejector.decision_out)
        live, offline = read_decisions(messages), lr.evaluate(log, policy).decisions
        assert np.allclose(live.confidence, offline.confidence)
        assert np.array_equal(live.label, offline.label)
        """,
    )


@pytest.mark.parametrize("interval", [None, 8])
def test_a_decided_sample_stops_or_goes_quiet(tmp_path, interval):
    run_script(
        tmp_path,
        f"""
        network, data = toy_task(3000)
        log = lr.record(network, data, {str(tmp_path / "log.h5")!r}).log
        policy = lr.calibrate(log, risk=0.1, early_exit=True, score="margin").policy
        offline, inputs = lr.evaluate(log, policy).decisions.take(slice(10)), data.inputs[:10]

        feed, body = Source(network, inputs, interval={interval}), FastNetwork(network)
        probe = Probe.of(network, features=False)
        feed.s_out.connect(body.s_in)
        body.v_out.connect(probe.v_in)
        rejector = Rejector(policy, probe)
        for listener in (feed,) if {interval} else (feed, body, probe):
            rejector.decision_out.connect(listener.decision_in)
        needed = np.arange(8) <= offline.step[:, None]
        expected = (inputs * needed[:, :, None]).reshape(80, 12) if {interval} else inputs[needed]
        frames, messages = finish(len(expected), "floating_pt", feed.s_out, rejector.decision_out)
        assert needed.mean() < 0.8
        assert np.array_equal(frames, expected)
        assert read_decisions(messages) == offline
        """,
    )

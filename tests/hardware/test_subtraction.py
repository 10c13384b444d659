"""Neurons that subtract run on the engine's targets, and the others say what a zero reset costs."""

from dataclasses import replace

import numpy as np
import pytest
from builders import needs_lava, toy_task

import lava_reject as lr
from lava_reject.network import Conv, Dense, Layer, Network, Neuron


@pytest.fixture(scope="module")
def task():
    """The network, its data, and the answers with and without subtraction."""
    zeroing, data = toy_task(300)
    hidden, readout = zeroing.layers
    hidden = replace(hidden, neuron=replace(hidden.neuron, subtracts=True))
    network = replace(zeroing, layers=(hidden, readout))
    own, zeroed = (lr.Simulator(one).run(data.inputs).predicted for one in (network, zeroing))
    assert (own != zeroed).any()
    return network, data, own, zeroed


@pytest.mark.parametrize("target", ["loihi2-sim", "oheo-gulch"])
def test_check_names_the_layer_and_measures_a_zero_reset(task, target):
    network, data, own, zeroed = task
    before, after = ((given == data.labels).mean() for given in (own, zeroed))
    for given, words in (
        (data, f"On 300 samples, a reset to zero takes accuracy from {before:.1%} to {after:.1%}"),
        (lr.Dataset(data.inputs), f"a reset to zero changes {(own != zeroed).mean():.1%} of the"),
        (None, "Run check with --data"),
    ):
        result = lr.check(network, target, data=given)
        assert not result.fits
        for part in ("Layer 1 subtracts", words, "--reset zero"):
            assert part in result.findings[0].message


@needs_lava
def test_lava_cpu_subtracts_and_the_stock_graph_refuses(task, tmp_path):
    network, data, own, zeroed = task
    log = lr.record(network, data, tmp_path / "a.h5", target="lava-cpu", rows=":20").log
    expected = lr.Simulator(network).run(data.inputs[:20]).potentials
    assert np.array_equal(lr.ProbeLog.open(log).read().potentials, expected)
    with pytest.raises(lr.InputError, match=f"Layer 1 subtracts.* {(own != zeroed).mean():.1%} of"):
        lr.record(network, data, tmp_path / "b.h5", target="loihi2-sim")


def test_what_subtracts_is_stored_and_can_pile_up(tmp_path):
    layers = [
        Layer(Dense(np.full((2, 40), 255)), Neuron(1, subtracts=True)),
        Layer(Dense(np.eye(2))),
    ]
    network = Network((40,), layers, 20)
    lr.save_network(network, tmp_path / "n")
    assert lr.load_network(tmp_path / "n").layers[0].neuron.subtracts
    assert lr.check(network, "fast").layers[0].worst_headroom < 1


@pytest.mark.parametrize(("size", "shown"), [(5, True), (7, False)])
def test_kernels_up_to_5_have_run_on_a_chip(size, shown):
    network = Network((1, 8, 8), [Layer(Conv(np.ones((2, 1, size, size))))], 4)
    findings = lr.check(network, "oheo-gulch").findings
    assert any("no public run" in finding.message for finding in findings) != shown

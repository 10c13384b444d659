"""Targets' files, and the fit check."""

import re
from dataclasses import replace

import numpy as np
import pytest
import slow_engine
from builders import random_network
from hypothesis import given, settings
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.hardware.headroom import observed_peaks, worst_peaks
from lava_reject.hardware.target import load_target, target_names
from lava_reject.network import Conv, Dense, Layer, Network, Neuron, Pool
from lava_reject.network.folder import shipped_names


def failures(result):
    return [finding.message for finding in result.findings if finding.failure]


def test_every_shipped_limit_has_a_source():
    assert target_names() == [
        "fast",
        "float",
        "kapoho-point",
        "lava-cpu",
        "loihi2-sim",
        "oheo-gulch",
    ]
    for name, chips in (("oheo-gulch", 1), ("kapoho-point", 8)):
        limits = load_target(name).limits
        assert limits.chips.value == chips
        assert all(limit.source for _, limit in limits)


def test_a_users_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "lab.toml").write_text(
        '\ufeffextends = "oheo-gulch"\r\n[limits]\r\nchips = 32\r\n', "utf-8"
    )
    target = load_target(tmp_path / "lab.toml")
    assert (target.name, target.runs, target.limits.chips.value) == ("lab", "chip", 32)
    assert target.limits.cores_per_chip == load_target("oheo-gulch").limits.cores_per_chip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'extends = "oheo-gulch"\n[host]\npartiton = "a"',
            r"host: .*'partiton'; did you mean partition\?",
        ),
        ('extends = "oheo-gulch"\n[limits]\nchip = 2', r"did you mean chips\?"),
        ('extend = "oheo-gulch"', r"did you mean extends\?"),
        ('extends = "oheo_gulch"', r"Did you mean oheo-gulch\?"),
        (
            'extends = "oheo-gulch"\n[limits]\nchips = 0',
            "limits.chips.value: .* greater than or equal to 1",
        ),
        ('extends = "oheo-gulch"\n[host]\npartition = "a"', 'partition needs kind = "slurm"'),
        ('extends = "oheo-gulch"\n[host]\nkind = "ethernet"\naddress = "-f"', "host.address"),
        ('runs = "chip"', "a board needs limits"),
        ("format_version = 9", "format version is 9"),
        ("[host", "not valid TOML"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(lr.InputError, match=f"lab.toml: .*{message}"):
        load_target(tmp_path / "lab.toml")


def test_the_slayer_network_takes_the_cores_that_intels_compiler_gave_it(shared):
    result = lr.check(shared / "networks/mnist-slayer.net", "oheo-gulch")
    assert (result.fits, result.cores, result.probe_cores) == (True, 5, 1)
    assert [layer.cores for layer in result.layers] == [3, 1, 1, 1]


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_network_fits_one_chip(name):
    result = lr.check(name, "oheo-gulch")
    assert (result.fits, result.leaks, result.chips) == (True, False, 1)


def test_too_large_a_network_names_its_largest_layer():
    layers = [
        Layer(Conv(np.ones((40, 1, 3, 3))), Neuron(9)),
        Layer(Pool(60), Neuron(9)),
        Layer(Dense(np.ones((3, 160)))),
    ]
    network = Network((1, 128, 128), layers, 4)
    (message,) = failures(lr.check(network, "oheo-gulch"))
    assert message.startswith("Layer 1 takes 156 of the")
    assert "fewer neurons, or use a board with 2 chips" in message
    assert lr.check(network, "kapoho-point").fits


@pytest.mark.parametrize("sign", [1, -1])
def test_a_readout_that_overflows_on_its_data_fails(sign):
    layers = [Layer(Dense(np.eye(100)), Neuron(0)), Layer(Dense(np.full((2, 100), sign * 200)))]
    network = Network((100,), layers, 8)
    quiet, busy = (lr.Dataset(np.arange(800).reshape(1, 8, 100) % gap == 0) for gap in (2, 1))
    blind = lr.check(network, "oheo-gulch")
    assert blind.fits
    assert "Layer 2 could overflow" in blind.findings[0].message
    assert lr.check(network, "oheo-gulch", data=quiet).layers[1].observed_headroom == pytest.approx(
        131_071 / 80_000
    )
    (message,) = failures(lr.check(network, "oheo-gulch", data=busy))
    assert message.startswith("Layer 2's potential v overflows on this data. Scale its weights")


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_no_data_passes_the_worst_case(seed):
    network, inputs = random_network(seed)
    seen, largest = observed_peaks(lr.Simulator(network), network.prepare(inputs))
    for observed, worst in zip(seen, worst_peaks(network, largest), strict=True):
        assert observed.u <= worst.u + 64
    if network.integrates or network.spiking:
        assert seen[-1].v <= worst.v + 64 or seen[-1].u > 2**23
        largest = max(np.abs(slow_engine.simulate(network, frames)[0]).max() for frames in inputs)
        assert largest == seen[-1].v or seen[-1].headroom < 1


EYE = Dense(np.eye(3))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (
            Layer(Dense(np.diag([-201, 3, 3])), Neuron(9)),
            "Layer 2 needs 9 bits .* Round them to even",
        ),
        (Layer(EYE, Neuron(9, du=np.arange(3))), "Layer 2 has a du for each neuron"),
        (Layer(EYE, Neuron(9, dv=4096)), "Layer 2 has dv = 4096"),
        (Layer(EYE, Neuron(9), recurrent=EYE), "Layer 2 .* can keep itself spiking"),
        (Layer(EYE, Neuron(9), delays=2), "Layer 2 .* fed by layer 1's bias"),
    ],
)
def test_what_no_chip_runs_fails_there_and_warns_in_simulation(layer, message):
    network = Network((3,), [Layer(EYE, Neuron(9, bias_mant=5)), layer, Layer(EYE)], 4)
    (failure,) = failures(lr.check(network, "oheo-gulch"))
    assert re.match(message, failure)
    simulated = lr.check(network, "loihi2-sim")
    assert simulated.fits
    assert len(simulated.findings) == 1


def test_a_probed_layer_must_be_silent():
    network = Network((3,), [Layer(EYE, Neuron(9))], 4)
    assert "--readout" in failures(lr.check(network, "oheo-gulch"))[0]
    assert lr.check(replace(network, spiking=True), "oheo-gulch").fits


def test_traffic_follows_the_policy(shared, digits, tmp_path):
    path = shared / "networks/mnist-slayer.net"
    log = lr.record(path, digits, tmp_path / "l.h5", rows=":500", readout="integrator").log
    whole = lr.check(path, "oheo-gulch").traffic
    least = lr.check(
        path, "oheo-gulch", policy=lr.calibrate(log, coverage=0.9, score="margin").policy
    ).traffic
    assert (whole.potentials, whole.feature_lines, whole.output_lines) == (10, 64, 10)
    assert (least.potentials, least.feature_lines, least.output_lines) == (10 / 32, 0, 0)

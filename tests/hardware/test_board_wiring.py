"""The hardware path, through doubles of Intel's extension. None of this has run on a chip."""

import multiprocessing
import time
from dataclasses import replace

import numpy as np
import pytest
from builders import needs, needs_lava, random_network
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from netx_files import cuba, dense, write

import lava_reject as lr
from lava_reject.hardware.chip_form import flushed_interval, reset_interval
from lava_reject.network import Conv, Dense, Layer, Network, Neuron

pytestmark = needs_lava
BOARD = "oheo-gulch"


@pytest.fixture
def faults(monkeypatch):
    multiprocessing.set_start_method(None, force=True)
    import chip_doubles

    return chip_doubles.install(monkeypatch)


@pytest.fixture(scope="module")
def task():
    """Three layers, a readout that goes negative, and labels that the network mostly gets."""
    random = np.random.default_rng(0)
    leaky = Neuron(120, du=2000, dv=300)
    layers = [
        Layer(Conv(random.integers(-40, 60, (3, 2, 3, 3))), leaky),
        Layer(Dense(random.integers(-60, 70, (9, 18))), leaky),
        Layer(Dense(random.integers(-60, 50, (4, 9)))),
    ]
    network = Network((2, 5, 4), layers, 6, graded=True)
    inputs = random.poisson(0.4, (600, 6, 2, 5, 4))
    traces = lr.Simulator(network).run(inputs)
    assert traces.potentials.min() < 0
    labels = (traces.potentials[:, -1] + random.normal(0, 500, (600, 4))).argmax(axis=1)
    return network, lr.Dataset(inputs, labels)


def test_without_the_extension_one_line_says_what_to_do(task, tmp_path):
    with pytest.raises(
        lr.InputError, match=r"^[^\n]*lava-loihi[^\n]*loihi2-sim runs the same graph"
    ):
        lr.record(*task, tmp_path / "l.h5", target=BOARD)


@pytest.mark.parametrize(
    ("options", "reads"),
    [
        ({"score": "margin"}, ["potentials every 8"]),
        ({"score": "knn"}, ["potentials every 8", "spikes 9"]),
        ({"score": "fused"}, ["potentials every 1", "spikes 9"]),
        ({"score": "fused", "features": False}, ["potentials every 1"]),
        ({"score": "margin", "early_exit": True}, ["potentials every 1"]),
    ],
)
def test_it_gives_fasts_decisions_and_reads_only_what_they_need(
    faults, task, tmp_path, options, reads
):
    log = lr.record(*task, tmp_path / "l.h5").log
    policy = lr.calibrate(log, risk=0.3, **options).policy
    notes = tmp_path / "notes"

    def note(line):
        with notes.open("a") as file:
            print(line, file=file)

    faults["note"] = note
    live = lr.run(*task, policy, target=BOARD, rows=":25")
    assert live.decisions == lr.run(*task, policy, target="fast", rows=":25").decisions
    assert notes.read_text().splitlines() == reads


def assert_same_log(network, inputs, path):
    log = lr.ProbeLog.open(lr.record(network, lr.Dataset(inputs), path, target=BOARD).log)
    expected = lr.Simulator(network).run(inputs)
    assert log.target == BOARD
    for name, array in log.read().arrays().items():
        assert np.array_equal(array, getattr(expected, name)), name


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_random_networks_that_pass_the_check_give_fasts_logs(faults, tmp_path, seed):
    network, inputs = random_network(seed)
    assume(network.classes.max() > 0 and lr.check(network, BOARD, data=lr.Dataset(inputs)).fits)
    assert_same_log(network, inputs[[0, 3, 0]], tmp_path / "l.h5")


def test_blank_steps_flush_delays_and_inhibitory_loops(faults, task, tmp_path):
    network, data = task
    first, second, last = network.layers
    loop = Dense(-50 * np.eye(9)[::-1])
    layers = (
        first,
        replace(second, delays=np.arange(9) % 4, recurrent=loop),
        replace(last, delays=2),
    )
    network = replace(network, layers=layers)
    assert flushed_interval(network) == 3 * reset_interval(network)
    assert_same_log(network, data.inputs[:5], tmp_path / "l.h5")


def test_netx_files_and_the_shipped_vgg_run_there(faults, tmp_path):
    random = np.random.default_rng(0)
    hidden, weights = (
        dense(random.integers(-40, 60, (8, 20)), **cuba()),
        random.integers(-50, 50, (3, 8)),
    )
    for last in (cuba(), {}):
        network = lr.load_network(
            write(tmp_path / "a.net", hidden, dense(weights, **last)), steps=5
        )
        assert_same_log(network, random.random((3, 5, 20)) < 0.4, tmp_path / "l.h5")
    assert_same_log(
        lr.load_network("vgg7-nmnist"), random.poisson(0.2, (1, 9, 2, 34, 34)), tmp_path / "l.h5"
    )


def test_no_virtual_port_comes_before_an_adapter(faults, task, tmp_path, monkeypatch):
    network, data = task
    dense_first = Layer(Dense(np.arange(160).reshape(4, 40) - 80))
    assert_same_log(replace(network, layers=[dense_first]), data.inputs[:2], tmp_path / "l.h5")
    monkeypatch.setattr("lava_reject.backends.lava.graph.takes_images", lambda network: False)
    with pytest.raises(lr.RunError, match="A virtual port feeds an adapter"):
        lr.record(*task, tmp_path / "m.h5", target=BOARD, rows=":2")


def test_no_layer_falls_back_to_the_cpu(faults, task, tmp_path):
    faults["no model"] = "Conv"
    with pytest.raises(lr.InputError, match="Layer 1's Conv has no chip model"):
        lr.record(*task, tmp_path / "l.h5", target=BOARD)


def test_a_network_that_fails_the_check_is_not_run(faults, task, tmp_path):
    network, data = task
    looped = replace(network.layers[1], recurrent=Dense(np.ones((9, 9))))
    network = replace(network, layers=(network.layers[0], looped, network.layers[2]))
    with pytest.raises(lr.InputError, match="Layer 2 holds spikes over a reset"):
        lr.record(network, data, tmp_path / "l.h5", target=BOARD)


@pytest.mark.parametrize(
    ("host", "variables"),
    [
        ('kind = "slurm"\npartition = "lab"\ngeneration = "N3C1"', "1 lab None N3C1"),
        ('kind = "ethernet"\naddress = "board.test"', "None None board.test N3B3"),
    ],
)
def test_a_users_host_settings_reach_lava(faults, task, tmp_path, monkeypatch, host, variables):
    import os

    from lava.utils import slurm

    monkeypatch.setattr(slurm, "try_run_command", lambda command: ["heading", "lab up", "x y z"])
    (tmp_path / "mine.toml").write_text(f'extends = "{BOARD}"\n[host]\n{host}')
    names = ("SLURM", "PARTITION", "NXSDKHOST", "LOIHI_GEN")
    faults["note"] = lambda _: (tmp_path / "seen").write_text(
        " ".join(str(os.getenv(n)) for n in names)
    )
    lr.record(*task, tmp_path / "l.h5", target=tmp_path / "mine.toml", rows=":2")
    assert (tmp_path / "seen").read_text() == variables
    assert "LOIHI_GEN" not in os.environ


def self_test(task, **options):
    return lr.check(task[0], BOARD, data=task[1], rows=":20", self_test=True, **options).self_test


def test_the_self_test_passes_where_all_is_well(faults, task):
    result = self_test(task)
    assert (result.passed, result.samples, result.untested) == (True, 4, ())
    assert lr.check(task[0], "loihi2-sim", self_test=True).self_test.passed


@pytest.mark.parametrize(
    ("fault", "layer", "words"),
    [
        ({"late": "PyToN3ConvAdapter"}, 1, "one step late"),
        ({"late": "Read"}, 2, "one step late"),
        ({"phase": 1}, 3, "read_every_step = true"),
        ({"weights": (9, 18)}, 2, "1 of 9 potentials: neuron 0"),
        ({"weights": (4, 9)}, 3, "1 of 4 probed potentials"),
    ],
)
def test_the_self_test_finds_what_was_planted(faults, task, fault, layer, words):
    faults.update(fault)
    difference = self_test(task).difference
    assert difference.layer == layer
    assert words in difference.message


def test_it_names_the_first_step_that_differs(faults, task):
    network, data = task
    faults["weights"] = (4, 9)
    difference = self_test(task).difference
    features = [
        lr.Simulator(replace(network, steps=n)).run(data.inputs[:1, :n]).features.any()
        for n in range(1, 7)
    ]
    assert (difference.sample, difference.step) == (0, features.index(True))


def test_the_self_test_has_a_deadline(faults, task):
    faults["note"] = lambda _: time.sleep(600)
    with pytest.raises(lr.RunError, match="deadline passed"):
        self_test(task, deadline=1)


@needs("lava.lib")
def test_it_shows_where_netx_departs_from_the_file(tmp_path):
    random = np.random.default_rng(0)
    hidden = dense(random.integers(-40, 60, (8, 20)), **cuba())
    normed = dense(random.integers(-9, 60, (5, 8)), **cuba(weight_exp=2))
    path = write(tmp_path / "a.net", hidden, normed, dense(np.ones((3, 5))))
    result = lr.check(path, "loihi2-sim", self_test=True, netx=True, steps=8).self_test
    assert (result.against, result.difference.layer) == ("NetX", 2)

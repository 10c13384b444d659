"""Real-valued input and event counts into `.net` files, against SLAYER's own run."""

import json

import h5py
import numpy as np
import pytest
from builders import needs, needs_lava, python
from netx_files import cuba, dense, write

import lava_reject as lr

RELEASED = "22c7fa889768e1f1"  # The fingerprint that the release gave the last test's network.
RUN_SLAYER = """
import h5py, numpy as np, torch
from lava.lib.dl.slayer.block import cuba

def save(name, x, *blocks):
    with torch.no_grad():
        counts = torch.nn.Sequential(*blocks)(x).sum(-1).numpy()
    np.savez(name, x=x.movedim(-1, 1).numpy(), counts=counts)
    with h5py.File(f"{name}.net", "w") as file:
        for number, block in enumerate(blocks):
            block.export_hdf5(file.create_group(f"layer/{number}"))

def dense(neuron, *sizes):
    return cuba.Dense(neuron, *sizes, weight_scale=2, delay_shift=False)

torch.manual_seed(0)
plain = dict(threshold=1.0, current_decay=1.0, voltage_decay=0.0)
leaky = dict(threshold=1.0, current_decay=0.5, voltage_decay=0.1)
one = dense(plain, 1, 2)
one.synapse.weight.data[:] = 6 / 64
save("fractions", torch.tensor([0.125, 0.25, 0.3125]).reshape(3, 1, 1).repeat(1, 1, 200), one)
values = torch.rand(40, 30, 1).repeat(1, 1, 32)
save("dense", values, dense(leaky, 30, 10))
for scale in (64, 128):
    first = cuba.Input(plain | {"scale": scale}, delay_shift=False)
    save(f"scale{scale}", values, first, dense(leaky, 30, 10))
counts = torch.poisson(torch.full((40, 2, 6, 6, 20), 0.5))
conv = cuba.Conv(leaky, 2, 3, 3, weight_scale=2, delay_shift=False)
save("conv", counts, conv, cuba.Flatten(), dense(leaky, 48, 10))
pool = cuba.Pool(leaky, 2, weight_scale=0.3, delay_shift=False)
save("pool", counts, pool, cuba.Flatten(), dense(leaky, 18, 10))
"""


@needs_lava
@needs("lava.lib")
class TestAgainstSlayer:
    @pytest.fixture(scope="class")
    @staticmethod
    def folder(tmp_path_factory):
        folder = tmp_path_factory.mktemp("slayer")
        result = python(RUN_SLAYER, cwd=folder)
        assert result.returncode == 0, result.stderr
        return folder

    @staticmethod
    def counts(folder, name):
        """The output spikes of each sample: ours, and SLAYER's."""
        saved = np.load(folder / f"{name}.npz")
        network = lr.load_network(
            folder / f"{name}.net", encoder="direct", steps=saved["x"].shape[1]
        )
        return lr.Simulator(network).run(saved["x"]).spike_counts[:, -1], saved["counts"]

    def test_fractions_of_a_weight_add_up(self, folder):
        ours, theirs = self.counts(folder, "fractions")
        assert ours[:, 0].tolist() == theirs[:, 0].tolist() == [2, 4, 5]

    @pytest.mark.parametrize("name", ["dense", "scale64", "conv", "pool"])
    def test_each_kind_of_first_layer(self, folder, name):
        ours, theirs = self.counts(folder, name)
        assert theirs.mean() > 1
        assert (ours == theirs).mean() > 0.97

    def test_input_neurons_whose_scale_is_in_doubt_are_refused_until_it_is_stored(self, folder):
        with pytest.raises(lr.InputError, match=r"threshold of 128 could be 2 .*'layer/0/weight'"):
            lr.load_network(folder / "scale128.net")
        with h5py.File(folder / "scale128.net", "a") as file:
            file["layer/0/weight"] = 128
        ours, theirs = self.counts(folder, "scale128")
        assert (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean() >= 0.95
        assert np.abs(ours - theirs).mean() < 0.05 * theirs.mean()


def test_a_released_log_and_its_policy_keep_their_coarse_reading(tmp_path):
    random = np.random.default_rng(0)
    hidden = dense(random.integers(-20, 30, (8, 12)), **cuba())
    path = write(tmp_path / "a.net", hidden, dense(random.integers(-50, 50, (3, 8))))
    data = lr.Dataset(random.random((60, 6, 12)), random.integers(3, size=60))
    log = lr.record(path, data, tmp_path / "l.h5", encoder="direct").log
    assert lr.ProbeLog.open(log).spec.fingerprint != RELEASED
    with h5py.File(log, "a") as file:
        file.attrs.update(format_version=2, fingerprint=RELEASED)
    policy = lr.calibrate(log, coverage=0.5, score="margin").policy
    assert len(lr.run(path, data, policy, target="fast").decisions) == 60

    policy.save(tmp_path / "p.npz")
    entries = dict(np.load(tmp_path / "p.npz"))
    header = json.loads(entries["header"].tobytes()) | {"version": 2}
    del header["value"]["spec"]["setup"]["coarse_input"]
    np.savez(
        tmp_path / "p.npz",
        **entries | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)},
    )
    assert len(lr.run(path, data, tmp_path / "p.npz", target="fast").decisions) == 60

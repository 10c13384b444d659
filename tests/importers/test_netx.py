"""`.net` files against lava-dl's own NetX, SLAYER, and the traces in its wheel."""

import importlib.metadata
from dataclasses import replace

import h5py
import numpy as np
import pytest
import slow_engine
from builders import needs, needs_lava, python
from netx_files import RUN_NETX, conv, cuba, dense, random_layers, write

import lava_reject as lr
from lava_reject.data.setup import Setup
from lava_reject.engine.simulator import Stepper
from lava_reject.importers.sources import open_network

needs_lava_dl = needs("lava.lib")


def last_layer(network, frames):
    """The last layer's own spikes and v at each step."""
    stepper = Stepper(lr.Simulator(network), tallied=True)
    steps = []
    for step, frame in enumerate(frames):
        stepper.step(frame, first=step == 0)
        steps.append((stepper.spikes()[-1].copy(), stepper.state()[1][-1].copy()))
    return map(np.array, zip(*steps, strict=True))


def assert_equals_netx(cases):
    for path, frames in cases.items():
        np.save(f"{path}.npy", frames)
    result = python(RUN_NETX, *cases)
    assert result.returncode == 0, result.stderr
    active = 0
    for path, frames in cases.items():
        spikes, v = last_layer(lr.load_network(path, steps=len(frames)), frames)
        theirs = np.load(f"{path}.npz")
        assert np.array_equal(spikes, theirs["spikes"]), path
        assert np.array_equal(v, theirs["v"]), path
        active += len(np.unique(v)) > 10
    assert active >= 0.75 * len(cases)


@needs_lava
@needs_lava_dl
def test_random_networks_equal_netx(tmp_path):
    cases = {}
    for seed in range(12):
        layers, shape = random_layers(seed)
        frames = np.random.default_rng(seed).random((14, *shape)) < 0.3
        cases[write(tmp_path / f"{seed}.net", *layers)] = frames
    assert_equals_netx(cases)


@needs_lava
@needs_lava_dl
def test_the_slayer_tutorials_network_equals_netx(shared, digits, tmp_path):
    content = (shared / "networks/mnist-slayer.net").read_bytes()
    paths = [tmp_path / f"{row}.net" for row in range(3)]
    for path in paths:
        path.write_bytes(content)
    network = lr.load_network(paths[0])
    assert_equals_netx(
        dict(zip(paths, network.frames(network.prepare(digits.inputs[:3])), strict=True))
    )


def test_its_accuracy_with_either_readout(shared, digits, tmp_path):
    logs = {}
    for readout in (None, "integrator"):
        path = shared / "networks/mnist-slayer.net"
        result = lr.record(path, digits, tmp_path / f"{readout}.h5", readout=readout)
        assert result.accuracy > 0.94
        logs[readout] = lr.ProbeLog.open(result.log).read()
    own, integrated = logs.values()
    assert np.array_equal(own.potentials, integrated.potentials)
    assert np.array_equal(own.predicted, own.spike_counts[:, -1].argmax(axis=1))
    assert (own.predicted != integrated.predicted).any()
    assert own.spec.fingerprint != integrated.spec.fingerprint


@needs_lava_dl
class TestTheWheelsTraces:
    @pytest.fixture
    def root(self):
        return importlib.metadata.distribution("lava-dl").locate_file("tests/lava/lib/dl/netx")

    @staticmethod
    def run(path, bias, weight, offset, steps):
        """Each layer's spikes, u and v, for the input that gives the first neurons this bias."""
        # NetX's users set that bias to a whole number.
        network = open_network(path, Setup(steps=steps, coarse_input=True)).network
        x = (bias.T[None] - offset + 0.5) / weight
        stepper = Stepper(lr.Simulator(network), tallied=True)
        for step, frame in enumerate(network.frames(network.prepare(x))[0]):
            stepper.step(frame, first=step == 0)
            yield stepper.spikes(), *stepper.state()

    def test_tinynet(self, root):
        folder = root / "gts/tinynet"
        truths = [np.load(folder / f"{name}.npy")[0] for name in ("input", "layer1", "output")]
        states = self.run(root / "tiny.net", np.load(folder / "input_bias.npy"), 36, 34, 15)
        for step, (spikes, _, _) in enumerate(states):
            for ours, theirs in zip(spikes, truths, strict=True):
                assert np.array_equal(ours, theirs[..., step + 1])  # SLAYER shifts by one.
        assert truths[-1].any()

    def test_pilotnet(self, root):
        folder = root / "gts/pilotnet_lif"
        names = [*(f"conv-{n}" for n in range(5)), *(f"fc-{n}" for n in range(3))]
        # The file for the last neuron does not follow from the spikes in the one before it.
        truths = {name: np.load(folder / f"{name}-v.npy") for name in names}
        states = self.run(folder / "network.net", np.load(folder / "image.npy"), 40, 36, 15)
        for step, (spikes, _, v) in enumerate(states):
            for depth, (name, theirs) in enumerate(truths.items(), 1):
                as_on_chip = v[depth] + 128 * spikes[depth]
                assert np.array_equal(as_on_chip, theirs[..., step + depth].T), name

    def test_delays_and_the_average_of_ntidigits(self, root):
        folder = root / "gts/ntidigits"
        network = lr.load_network(folder / "ntidigits.net", steps=600)
        frames, truth = np.load(folder / "input.npy").T[:600], np.load(folder / "output.npy").T
        spikes, _ = last_layer(network, frames)
        assert spikes.sum() > 100
        assert np.array_equal(spikes, truth[4:604])  # SLAYER shifts by one a block.
        counts = lr.Simulator(network).run(frames[None]).spike_counts[0, -1]
        assert np.array_equal(counts, spikes.sum(axis=0).reshape(11, 22).sum(axis=1))

    def test_input_neurons_take_images(self, root, digits, tmp_path):
        assert lr.record(root / "mnist.net", digits, tmp_path / "l.h5", rows=":500").accuracy > 0.97

    def test_sigma_delta_is_refused(self, root):
        with pytest.raises(lr.InputError, match=r"layer/0 \(input\): its neurons are SDNN"):
            lr.load_network(root / "gts/pilotnet_sdnn/network.net")


@needs_lava
@needs_lava_dl
def test_what_netx_cannot_load_equals_slayer(tmp_path):
    script = """
    import sys, h5py, numpy as np, torch
    from lava.lib.dl import slayer
    from lava.lib.dl.slayer.block import cuba

    torch.manual_seed(0)
    neuron = lambda **more: dict(threshold=1.0, current_decay=0.5, voltage_decay=0.1, **more)
    plain = dict(delay_shift=False, weight_scale=4)
    mean = slayer.neuron.norm.MeanOnlyBatchNorm
    blocks = torch.nn.Sequential(
        cuba.Conv(neuron(), 2, 5, (3, 2), delay=True, **plain),
        cuba.Pool(neuron(), 2, delay=True, delay_shift=False),
        cuba.Conv(neuron(norm=mean), 5, 4, 3, padding=1, delay=True, **plain),
        cuba.Flatten(),
        cuba.Recurrent(neuron(), 48, 16, delay=True, **plain),
        cuba.Dense(neuron(), 16, 6, **plain),
    )
    frames = (torch.rand(1, 2, 9, 6, 40) < 0.3).float()
    blocks(frames)
    blocks.eval()
    for number in (0, 1, 2, 4):
        blocks[number].delay.delay.data *= 4
    blocks[2].neuron.norm.running_mean.uniform_(-0.2, 0.1)
    blocks[4].neuron.current_state *= 0
    blocks[4].neuron.voltage_state *= 0
    with torch.no_grad():
        np.savez(sys.argv[1], frames=frames[0].numpy(), spikes=blocks(frames)[0].numpy())
    with h5py.File(sys.argv[1], "w") as file:
        for number, block in enumerate(blocks):
            block.export_hdf5(file.create_group(f"layer/{number}"))
    """
    result = python(script, tmp_path / "a.net")
    assert result.returncode == 0, result.stderr
    saved = np.load(tmp_path / "a.net.npz")
    spikes, _ = last_layer(
        lr.load_network(tmp_path / "a.net", steps=40), np.moveaxis(saved["frames"], -1, 0)
    )
    assert spikes.sum() > 10
    assert np.array_equal(spikes, saved["spikes"].T)


@pytest.mark.parametrize(
    "weight",
    [[[-3, -7], [0, -256 + 1]], [[-256, -4], [0, -8]], [[300, 1000], [4, 0]], [[0, 0], [0, 0]]],
)
def test_matrices_that_netx_corrupts_keep_their_weights(tmp_path, weight):
    network = lr.load_network(write(tmp_path / "a.net", dense(weight)), steps=2)
    potentials = lr.Simulator(network).run(np.eye(2)[None]).potentials[0]
    assert np.array_equal(potentials, 64 * np.cumsum(np.transpose(weight), axis=0))


@pytest.mark.parametrize("exponent", [2, -2, -6])
def test_batch_norms_exponent_divides_current_and_bias(tmp_path, exponent):
    random = np.random.default_rng(0)
    weight, bias = random.integers(-2, 4, (6, 30)) * (40 if exponent > 0 else 1), np.arange(6) - 3
    layer = dense(weight, bias=bias, **cuba(80, 4096, 0, weight_exp=np.float32([exponent])))
    frames = random.random((20, 30)) < 0.1
    spikes, _ = last_layer(lr.load_network(write(tmp_path / "a.net", layer), steps=20), frames)
    v = np.zeros(6)
    for frame, ours in zip(frames, spikes, strict=True):
        v += (weight @ frame + bias) / 2.0**exponent
        assert np.array_equal(ours, v > 80)
        v[v > 80] = 0
    assert 0 < spikes.mean() < 1


EYE = np.eye(3) * 100


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([dense(EYE, **cuba(gradedSpike=True))], r"layer/0 \(dense\): it sends graded spikes"),
        ([dense(EYE, **cuba(refDelay=3))], "refractory for 3 steps"),
        ([dense(EYE, **cuba(vth=[1, 2, 3]))], "vThMant must be one number"),
        ([dense(EYE, **cuba(type="RF_IZ"))], "neurons are RF_IZ"),
        ([dense(EYE + 0.5)], "weight must be whole numbers"),
        ([dense(EYE * 7 + 1)], "more bits than Lava's synapses have"),
        ([dense(EYE, delay=[1, 2, 99])], "delays must be whole numbers from 0 to 63"),
        ([dense(EYE, **cuba()), {"type": "concat"}], r"layer/1 \(concat\): this cannot be run"),
        ([dense(EYE), dense(EYE)], r"layer/1 \(dense\): it follows a layer with no neurons"),
        ([dense(EYE, **cuba()), dense(np.eye(4))], r"layer/1 \(dense\): Dense weights take 4"),
        ([{"type": "dense", "shape": [3]}], r"layer/0 \(dense\): it has no array named weight"),
        ([{"type": "input", "shape": [3]}], "none of its layers has weights"),
    ],
)
def test_what_cannot_run_exactly_is_refused_by_layer(tmp_path, layers, message):
    with pytest.raises(lr.InputError, match=message):
        lr.load_network(write(tmp_path / "a.net", *layers))


def test_links_and_empty_giants_are_refused(tmp_path):
    path = write(tmp_path / "a.net", dense(EYE))
    with h5py.File(path, "a") as file:
        file["layer/0/bias"] = h5py.ExternalLink("other.h5", "bias")
    with pytest.raises(lr.InputError, match="/layer/0/bias is a link"):
        lr.load_network(path)
    with h5py.File(path, "a") as file:
        del file["layer/0/bias"]
        file.create_dataset("layer/0/bias", (10**6, 10**6), "f4")
    with pytest.raises(lr.InputError, match="declares a shape of"):
        lr.load_network(path)


def test_the_data_settles_steps_and_an_ambiguous_input_size(tmp_path):
    first = conv(np.ones((2, 1, 3, 3)), (1, 8, 8), stride=(2, 2), **cuba(2))
    path = write(tmp_path / "a.net", first, {"type": "flatten"}, dense(np.eye(3, 18)))
    frames = np.random.default_rng(0).random((4, 5, 1, 8, 8)) < 0.4
    log = lr.ProbeLog.open(lr.record(path, lr.Dataset(frames), tmp_path / "l.h5").log)
    network = replace(lr.load_network(path, steps=5), input_shape=(1, 8, 8))
    assert np.array_equal(log.read().potentials[0], slow_engine.simulate(network, frames[0])[0])


def test_reading_needs_no_torch(tmp_path):
    script = """
    import sys, lava_reject as lr
    lr.load_network(sys.argv[1])
    print({"torch", "lava"} & set(sys.modules))
    """
    assert python(script, write(tmp_path / "a.net", dense(EYE))).stdout == "set()\n"


@needs_lava
@needs_lava_dl
def test_the_rejector_attaches_to_a_live_netx_network(tmp_path):
    random = np.random.default_rng(0)
    first = conv(random.integers(-40, 70, (3, 2, 3, 2)), (2, 5, 4), **cuba())
    readout = random.integers(-40, 60, (4, 27))
    for name, last in (("spiking", cuba()), ("bare", {})):
        layers = {"type": "input", "shape": (2, 5, 4)}, first, {"type": "flatten"}
        write(tmp_path / f"{name}.net", *layers, dense(readout, **last))
    script = """
    import numpy as np, pytest
    from lava.lib.dl import netx
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2SimCfg
    from lava.proc.io import source
    import lava_reject as lr
    from lava_reject.processes import DecisionSink, attach_rejector

    random = np.random.default_rng(0)
    data = lr.Dataset(random.random((200, 8, 2, 5, 4)) < 0.2, random.integers(4, size=200))
    for path, readout in (("spiking.net", None), ("spiking.net", "integrator"), ("bare.net", None)):
        log = lr.record(path, data, "log.h5", readout=readout).log
        policy = lr.calibrate(log, coverage=0.5, score="fused").policy
        net = netx.hdf5.Network(path, reset_interval=8, reset_offset=1)
        feed = source.RingBuffer(data=data.inputs[:6].reshape(48, 2, 5, 4).T.astype(int))
        feed.s_out.connect(net.inp)
        rejector = attach_rejector(net, policy)
        out = DecisionSink(6)
        rejector.decision_out.connect(out.inp)
        out.run(RunSteps(48 + rejector.latency), Loihi2SimCfg(select_tag="fixed_pt"))
        live = out.decisions()
        out.stop()
        assert live == lr.evaluate(log, policy).decisions.take(slice(6)), (path, readout)
    with pytest.raises(lr.InputError, match="reset_interval=8 or more and reset_offset=1"):
        attach_rejector(netx.hdf5.Network(path, reset_interval=8), policy)
    with pytest.raises(lr.InputError, match="not made for these traces"):
        attach_rejector(netx.hdf5.Network("spiking.net", reset_interval=8, reset_offset=1), policy)
    """
    result = python(script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr

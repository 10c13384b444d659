"""NIR graphs against plain float versions, Sinabs's network, and snnTorch."""

import nir
import numpy as np
import pytest
import slow_engine
from builders import needs, python
from hypothesis import given, settings
from hypothesis import strategies as st
from nir_exports import full, graph

import lava_reject as lr
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.network import Conv, Dense


def euler(node, currents, dt):
    """NIR's equations as its documentation states them. Returns spikes, or else v."""
    below_zero = np.max(getattr(node, "v_threshold", 1)) < 0
    v = np.zeros(currents.shape[1:]) + (node.v_reset if below_zero else 0)
    u, outputs = 0 * v, []
    for current in currents:
        if hasattr(node, "tau_syn"):
            current = u = u + dt / node.tau_syn * (node.w_in * current - u)
        tau = getattr(node, "tau", getattr(node, "tau_mem", None))
        v = v + (
            dt * node.r * current
            if tau is None
            else dt / tau * (node.v_leak - v + node.r * current)
        )
        outputs.append(v > node.v_threshold if hasattr(node, "v_threshold") else v)
        if hasattr(node, "v_threshold"):
            v = np.where(outputs[-1], node.v_reset, v)
    return np.array(outputs, float)


HIDDEN = {
    "IF": full(30, nir.IF, r=700, v_threshold=2),
    "IF with a v_reset": full(30, nir.IF, r=700, v_threshold=1, v_reset=-1),
    "LIF": nir.LIF(
        np.linspace(4e-3, 2e-2, 30), *np.ones((2, 30)) * [[9], [0.3]], np.linspace(1, 2, 30)
    ),
    "shifted LIF": full(30, nir.LIF, tau=8e-3, r=90, v_leak=-65, v_threshold=-50, v_reset=-70),
    "CubaLIF": full(
        30, nir.CubaLIF, tau_syn=3e-3, tau_mem=9e-3, r=5, v_leak=0, v_threshold=1, w_in=2
    ),
}
READOUTS = {
    "I": full(5, nir.I, r=2000),
    "LI": full(5, nir.LI, tau=2e-2, r=3, v_leak=0.1),
    "none": None,
}


@pytest.mark.parametrize("hidden", HIDDEN)
@pytest.mark.parametrize("readout", READOUTS)
def test_each_neuron_follows_its_equation(hidden, readout, tmp_path):
    random = np.random.default_rng(0)
    first, second = random.normal(0.05, 0.4, (30, 20)), random.normal(size=(5, 30))
    bias = random.normal(0, 0.05, 30) * (hidden != "CubaLIF")
    last = READOUTS[readout]
    nodes = nir.Affine(first, bias), HIDDEN[hidden], nir.Linear(second), *([last] if last else [])
    nir.write(tmp_path / "a.nir", graph([20], *nodes))
    frames = random.random((200, 25, 20)) < 0.6 * random.random((200, 1, 20))
    spikes = euler(HIDDEN[hidden], frames.swapaxes(0, 1) @ first.T + bias, 1e-3)
    labels = euler(last or full(5, nir.I, r=1), spikes @ second.T, 1e-3)[-1].argmax(axis=1)
    data = lr.Dataset(frames, labels)
    result = lr.record(tmp_path / "a.nir", data, tmp_path / "l.h5", dt="1ms", accept_loss=True)
    features = lr.ProbeLog.open(result.log).read().features
    assert 0.03 < spikes.mean() < 0.6
    assert (features == spikes.sum(axis=0)).mean() > 0.85
    cost = result.quantisation
    assert (cost.rows, cost.float_accuracy) == (200, 1)
    assert cost.agreement == cost.integer_accuracy == result.accuracy > 0.9
    assert 0 < cost.layers[0].weight_error < 0.02


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_pooling_folds_into_a_convolution_exactly(seed):
    random = np.random.default_rng(seed)
    shape = (2, *random.integers(12, 16, 2).tolist())
    x = expected = random.integers(-3, 4, shape)
    folded = None
    for pooling in random.permutation([True, False]):
        size, stride, dilation = (tuple(random.integers(1, 3, 2).tolist()) for _ in range(3))
        padding = tuple((random.integers(2, size=2) * (random.random() < 0.5)).tolist())
        kernel = random.integers(-5, 6, (3, len(expected), size[0] + 1, size[1]))
        if pooling:
            kernel, stride, dilation = np.ones((len(expected), 1, *size)), size, (1, 1)
        plain = Conv(kernel, stride, padding, dilation, len(expected) // kernel.shape[1])
        bias = random.integers(3, size=len(kernel))
        step = LinearMap.conv(expected.shape, kernel * 1.0, bias, stride, padding, dilation)
        expected = slow_engine._conv(plain, expected, step.shape) + bias[:, None, None]
        folded = folded.then(step) if folded else step
    assert np.allclose((folded.matrix @ x.ravel()).reshape(folded.shape) + folded.bias, expected)


def test_a_loop_and_a_one_dimensional_convolution():
    random = np.random.default_rng(0)
    neurons = full(6, nir.IF, r=1, v_threshold=1)
    loop = random.normal(0, 0.3, (6, 6))
    inner = graph([6], neurons, more=[("0", "back"), ("back", "0")], back=nir.Linear(loop))
    first = nir.Conv1d(7, random.random((2, 3, 3)), 2, 0, 1, 1, np.zeros(2))
    nodes = first, full((2, 3), nir.IF, r=1, v_threshold=1), nir.Linear(np.eye(6) * 0.8), inner
    network = lr.load_network(graph([3, 7], *nodes), steps=10, framework="nir", neuron_dt=1)
    assert network.shapes == ((3, 1, 7), (2, 1, 3), (6,))
    last = network.layers[-1]
    assert isinstance(last.recurrent, Dense)
    assert np.abs(last.recurrent.weights / last.neuron.vth - loop).max() < 0.005


def test_the_sinabs_network_on_raw_recordings(shared, raw_nmnist, tmp_path):
    result = lr.record(
        shared / "networks/nmnist-sinabs.nir", raw_nmnist, tmp_path / "l.h5", float_rows=10
    )
    assert result.accuracy >= 0.98
    assert (result.setup.dt, result.setup.steps, result.quantisation.agreement) == (1e-3, 314, 1)
    network = lr.load_network(shared / "networks/nmnist-sinabs.nir", framework="sinabs")
    assert [type(layer.synapse) for layer in network.layers] == [Conv] * 3 + [Dense] * 2


@needs("snntorch")
def test_snntorch_networks_keep_their_accuracy(tmp_path):
    script = """
    import nir, numpy as np, snntorch as snn, torch
    from snntorch import utils
    from snntorch.export_nir import export_to_nir
    import lava_reject as lr

    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = lr.load_data("mnist:test")
    x, y = torch.tensor(digits.inputs[:, None] / 255).float(), torch.tensor(digits.labels)

    def leaky(*shape, **more):
        beta, threshold = torch.full(shape, 0.9), torch.ones(shape)
        return snn.Leaky(beta, threshold, init_hidden=True, reset_mechanism="zero", **more)

    def counts(net, images):
        utils.reset(net)
        return sum(net(images)[0] for _ in range(12))

    nn = torch.nn
    for layers in (
        [nn.Flatten(), nn.Linear(784, 64), leaky(64), nn.Linear(64, 10)],
        [nn.Conv2d(1, 6, 5, 2), nn.AvgPool2d(2), leaky(6, 6, 6), nn.Flatten(), nn.Linear(216, 10)],
    ):
        net = nn.Sequential(*layers, leaky(10, output=True))
        adam = torch.optim.Adam(net.parameters(), 5e-3)
        for rows in torch.randint(6000, (150, 64)):
            adam.zero_grad()
            nn.functional.cross_entropy(counts(net, x[rows]), y[rows]).backward()
            adam.step()
        with torch.no_grad():
            theirs = (counts(net, x[6000:]).argmax(1) == y[6000:]).float().mean().item()
        nir.write("a.nir", export_to_nir(net, x[:1], ignore_dims=[0]))
        options = dict(rows="6000:", encoder="direct", steps=12, framework="snntorch", reset="zero")
        ours = lr.record("a.nir", digits, "l.h5", **options)
        floats = lr.record("a.nir", digits, "l.h5", target="float", **options)
        assert abs(floats.accuracy - theirs) < 1e-3
        print(theirs, ours.accuracy, ours.quantisation.agreement)
        assert theirs > 0.85 and abs(ours.accuracy - theirs) <= 0.005
    """
    result = python(script, cwd=tmp_path)
    print(result.stdout)
    assert result.returncode == 0, result.stdout + result.stderr


EYE, IF = nir.Linear(np.eye(3)), full(3, nir.IF, r=1, v_threshold=1)


@pytest.mark.parametrize(
    ("built", "message"),
    [
        (graph([3], EYE, nir.Delay(np.full(3, 0.5)), IF), r"Node '1' \(Delay\): .* whole steps"),
        (graph([3], EYE, nir.Threshold(np.ones(3))), "must come straight after an I, LI"),
        (graph([3], EYE, IF, more=[("1", "typo")]), "a.nir: the edge .* names 'typo', which is no"),
        (graph([3], EYE, graph([3], IF, more=[("0", "typo")])), "a.nir: .*'typo' which does not"),
        (graph([3], nir.Affine(np.eye(3), np.ones(2)), IF), "bias of .* does not fit"),
        (graph([3], EYE, full(2, nir.IF, r=1, v_threshold=1)), "parameters of .* do not fit"),
        (graph([3], EYE, IF, EYE, IF, more=[("1", "3")]), "Node '1' is at a branch"),
        (graph([3], EYE, full(3, nir.I, r=1), EYE, IF), "Node '1': it does not spike"),
        (graph([4], EYE, IF), r"Node '0' \(Linear\): its weights of \(3, 3\) do not fit"),
        (graph([3], nir.Linear(np.eye(3) * np.nan), IF), "weight must be finite"),
        (graph([3], EYE, full(3, nir.IF, r=1, v_threshold=0)), "v_threshold less v_reset"),
        (graph([3], EYE, full(3, nir.LI, tau=1e-5, r=2, v_leak=0)), "at least the step dt"),
        (graph([3]), "no weights and no neurons"),
    ],
)
def test_what_cannot_run_is_refused_by_node(built, message, tmp_path):
    nir.write(tmp_path / "a.nir", built)
    with pytest.raises(lr.InputError, match=message):
        lr.load_network(tmp_path / "a.nir")


def test_a_slow_current_does_not_wrap():
    slow = full(3, nir.CubaLIF, tau_syn=0.05, tau_mem=0.002, r=2, v_leak=0, v_threshold=1, w_in=50)
    weights = np.full((3, 400), 0.01) * [[1], [-1], [0.5]]
    network = lr.load_network(graph([400], nir.Linear(weights), slow), steps=60)
    counts = lr.Simulator(network).run(np.ones((1, 60, 400), np.bool_)).spike_counts
    assert counts[0, -1].tolist() == [60, 0, 60]


def spike_steps(built, target, frames, **options):
    """The steps at which each output neuron spikes, for one sample."""
    log = lr.record(built, lr.Dataset(frames[None]), "l.h5", target=target, **options).log
    spikes = np.diff(lr.ProbeLog.open(log).read().spike_counts[0], axis=0, prepend=0)
    return [np.flatnonzero(neuron).tolist() for neuron in spikes.T]


@pytest.mark.parametrize("target", ["fast", "float"])
class TestSpikeTimes:
    steady = np.ones((20, 2), np.bool_)
    pulse = np.arange(20)[:, None] == [1, 1]

    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    @pytest.mark.parametrize("r", [1, 1000])
    def test_a_neuron_starts_from_rest_and_not_from_v_reset(self, target, r):
        neurons = full(2, nir.IF, r=r, v_threshold=1, v_reset=-1)
        built = graph([2], nir.Linear(0.3 * np.eye(2)), neurons)
        assert spike_steps(built, target, self.steady, dt="1ms") == [[3, 10, 17]] * 2

    def test_delays_before_and_after_weights_and_neurons(self, target):
        relay, weights = full(2, nir.IF, r=1000, v_threshold=1), nir.Linear(2 * np.eye(2))
        first, second, third = (nir.Delay(1e-3 * np.array(d)) for d in ([1, 1], [0, 3], [5, 4]))
        built = graph([2], first, weights, second, relay, third, weights, relay, first)
        assert spike_steps(built, target, self.pulse, framework="nir") == [[8], [10]]

    @pytest.mark.parametrize("bias", [0, 0.02])
    def test_a_threshold_resets_nothing(self, target, bias):
        leaky = full(2, nir.LI, tau=5e-3, r=5, v_leak=0)
        weights = nir.Affine(2 * np.eye(2), np.full(2, bias))
        built = graph([2], weights, leaky, nir.Threshold(np.array([1.2, 0.79])))
        assert spike_steps(built, target, self.pulse) == [[1, 2, 3], [1, 2, 3, 4, 5]]


def test_the_neurons_step_is_apart_from_a_frames_length():
    built = graph([3], EYE, full(3, nir.LIF, tau=8e-3, r=3, v_leak=0, v_threshold=1))
    for options, leak in (({"dt": "2ms"}, 1024), ({"dt": "2ms", "neuron_dt": "1ms"}, 512)):
        network = lr.load_network(built, **options)
        assert (network.dt, network.layers[0].neuron.dv) == (2e-3, leak)


def test_snntorchs_ratio_does_not_override_dt():
    built = graph([3], EYE, full(3, nir.LIF, tau=8e-3, r=80, v_leak=0, v_threshold=1))
    with pytest.raises(lr.InputError, match=r"(?s)--framework nir .*--framework snntorch"):
        lr.load_network(built, dt="1ms")
    assert lr.load_network(built, dt="1ms", framework="nir").layers[0].neuron.dv == 512


def test_a_file_is_read_once(tmp_path, monkeypatch):
    nir.write(tmp_path / "a.nir", graph([3], EYE, IF))
    calls, read = [], nir.read
    monkeypatch.setattr(nir, "read", lambda *a, **k: calls.append(a) or read(*a, **k))
    data = lr.Dataset(np.full((60, 3), 200, np.uint8), np.arange(60) % 3)
    lr.record(tmp_path / "a.nir", data, tmp_path / "l.h5", framework="norse")
    assert len(calls) == 1


def test_a_bug_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    nir.write(tmp_path / "a.nir", graph([3], EYE, IF))
    monkeypatch.setattr(LinearMap, "times", lambda *_: int("ours"))
    with pytest.raises(ValueError, match=r"^invalid literal"):
        lr.load_network(tmp_path / "a.nir")


def test_a_convolution_with_a_threshold_for_each_neuron():
    random = np.random.default_rng(0)
    kernel, thresholds = random.normal(size=(2, 1, 3, 3)), 1 + random.random((2, 3, 3))
    nodes = nir.Conv2d((5, 5), kernel, 1, 0, 1, 1, np.zeros(2)), nir.IF(thresholds**0, thresholds)
    network = lr.load_network(graph([1, 5, 5], *nodes), steps=4, framework="norse")
    frames = random.random((1, 4, 1, 5, 5)) < 0.5
    windows = np.lib.stride_tricks.sliding_window_view(frames[0, 0, 0], (3, 3))
    sums = np.einsum("yxij,cij->cyx", windows, kernel[:, 0]) / thresholds
    found = lr.Simulator(network).run(frames).potentials[0, 0] / 64 / network.layers[0].neuron.vth
    assert found == pytest.approx(sums.max(axis=(1, 2)), abs=0.05)


@pytest.mark.parametrize("r", [0.5, 1, 2])
def test_an_integrators_small_r_is_its_gain_in_a_step(r):
    built = graph([3], EYE, full(3, nir.IF, r=r, v_threshold=4))
    if r == 1:  # Three frameworks write this too, and two of them subtract.
        with pytest.raises(lr.InputError, match="--framework sinabs"):
            lr.load_network(built)
    else:
        plain = lr.load_network(built, framework="plain")
        assert lr.load_network(built).fingerprint == plain.fingerprint


def test_outputs_in_groups(tmp_path):
    built = graph([3], nir.Linear(np.eye(3).repeat(2, axis=0)), full(6, nir.I, r=1))
    labels = np.arange(90) % 3
    given = built, lr.Dataset(np.eye(3)[labels, None].repeat(4, axis=1), labels), tmp_path / "l.h5"
    with pytest.raises(lr.InputError, match="100% with --classes 3"):
        lr.record(*given)
    with pytest.raises(lr.InputError, match="4 classes do not divide"):
        lr.record(*given, classes=4)
    assert lr.record(*given, classes=3).accuracy == 1

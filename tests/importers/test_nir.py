"""NIR graphs against plain float versions, Sinabs's network, and snnTorch."""

import itertools

import nir
import numpy as np
import pytest
import slow_engine
from builders import needs, python
from hypothesis import given, settings
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.data.setup import Setup
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.importers.nir_graph import from_nir
from lava_reject.network import Conv, Dense


def graph(shape, *nodes, more=(), **others):
    names = ["in", *map(str, range(len(nodes))), "out"]
    ends = nir.Input(np.array(shape)), nir.Output(np.array([1]))
    named = dict(zip(names, (ends[0], *nodes, ends[1]), strict=True))
    edges = [*itertools.pairwise(names), *more]
    return nir.NIRGraph(named | others, edges, type_check=False)


def full(count, kind, **values):
    return kind(**{name: np.full(count, value, float) for name, value in values.items()})


def euler(node, currents, dt):
    """NIR's equations as its documentation states them. Returns spikes, or else v."""
    v = getattr(node, "v_reset", 0) + np.zeros(currents.shape[1:])
    u, outputs = 0 * v, []
    for current in currents:
        if hasattr(node, "tau_syn"):
            current = u = u + dt / node.tau_syn * (node.w_in * current - u)
        tau = getattr(node, "tau", getattr(node, "tau_mem", None))
        v = v + (
            node.r * current if tau is None else dt / tau * (node.v_leak - v + node.r * current)
        )
        outputs.append(v > node.v_threshold if hasattr(node, "v_threshold") else v)
        if hasattr(node, "v_threshold"):
            v = np.where(outputs[-1], node.v_reset, v)
    return np.array(outputs, float)


HIDDEN = {
    "IF": full(30, nir.IF, r=0.7, v_threshold=2),
    "LIF": nir.LIF(
        np.linspace(4e-3, 2e-2, 30), *np.ones((2, 30)) * [[9], [0.3]], np.linspace(1, 2, 30)
    ),
    "shifted LIF": full(30, nir.LIF, tau=8e-3, r=90, v_leak=-65, v_threshold=-50, v_reset=-70),
    "CubaLIF": full(
        30, nir.CubaLIF, tau_syn=3e-3, tau_mem=9e-3, r=5, v_leak=0, v_threshold=1, w_in=2
    ),
}
READOUTS = {
    "I": full(5, nir.I, r=2),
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
    result = lr.record(tmp_path / "a.nir", lr.Dataset(frames, labels), tmp_path / "l.h5", dt="1ms")
    features = lr.ProbeLog.open(result.log).read().features
    assert 0.03 < spikes.mean() < 0.6
    assert (features == spikes.sum(axis=0)).mean() > 0.9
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
    network = from_nir(graph([3, 7], *nodes), Setup(steps=10)).network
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
    network = lr.load_network(shared / "networks/nmnist-sinabs.nir")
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
        ours = lr.record("a.nir", digits, "l.h5", rows="6000:", encoder="direct", steps=12)
        print(theirs, ours.accuracy, ours.quantisation.agreement)
        assert theirs > 0.85 and abs(ours.accuracy - theirs) <= 0.005
    """
    result = python(script, cwd=tmp_path)
    print(result.stdout)
    assert 'must be trained with reset_mechanism="zero"' in result.stderr
    assert result.returncode == 0, result.stdout + result.stderr


EYE, IF = nir.Linear(np.eye(3)), full(3, nir.IF, r=1, v_threshold=1)


@pytest.mark.parametrize(
    ("built", "message"),
    [
        (graph([3], EYE, nir.Delay(np.ones(3)), IF), r"Node '1' \(Delay\): this kind"),
        (graph([3], EYE, IF, EYE, IF, more=[("1", "3")]), "Node '1' is at a branch"),
        (graph([3], EYE, full(3, nir.I, r=1), EYE, IF), "Node '1': it does not spike"),
        (graph([4], EYE, IF), r"Node '0' \(Linear\): its weights of \(3, 3\) do not fit"),
        (graph([3], nir.Linear(np.eye(3) * np.nan), IF), "weight must be finite"),
        (graph([3], EYE, full(3, nir.IF, r=1, v_threshold=0)), "v_threshold less v_reset"),
        (graph([3], EYE, full(3, nir.LI, tau=1e-5, r=1, v_leak=0)), "at least the step dt"),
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
    network = from_nir(graph([400], nir.Linear(weights), slow), Setup(steps=60)).network
    counts = lr.Simulator(network).run(np.ones((1, 60, 400), np.bool_)).spike_counts
    assert counts[0, -1].tolist() == [60, 0, 60]

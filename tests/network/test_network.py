from dataclasses import replace

import numpy as np
import pytest
from builders import random_network
from scipy.ndimage import correlate, uniform_filter
from scipy.sparse import csr_matrix

import lava_reject as lr
from lava_reject.network import Conv, Dense, Layer, Network, Neuron, Pool, Sparse
from lava_reject.network.inhibition import inhibitions

ONES = np.ones((2, 4))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Dense(ONES * 0.5), r"whole numbers .* 0.5 at \[0, 0\]"),
        (lambda: Dense(ONES * 300), "-256 to 255"),
        (lambda: Dense(np.ones(3)), r"shaped \(outputs, inputs\)"),
        (lambda: Neuron(vth=2**17 + 1), "vth must be an integer from 0 to 131072"),
        (lambda: Neuron(dv=10, fire_once=True), "fire-once neuron needs"),
        (lambda: Sparse(np.ones(2), np.zeros(2), np.zeros(2), (3,)), "twice"),
        (lambda: Network((5,), [Layer(Dense(ONES))], 3), r"Layer 1: .* 4 inputs.*\(5,\)"),
        (lambda: Network((4,), [Layer(Pool(2))], 3), "Layer 1: Pool needs"),
        (lambda: Network((1, 2, 2), [Layer(Conv(np.ones((2, 1, 3, 3))))], 3), "does not fit"),
        (lambda: Network((4,), [Layer(Dense(ONES), Neuron(bias_mant=np.ones(3)))], 3), "bias"),
        (lambda: Network((4,), [Layer(Dense(ONES))], 3, classes=[1, 1]), "Class 0 has no channel"),
        (lambda: Network((4,), [Layer(Dense(ONES))], 0), "steps must be"),
    ],
)
def test_a_network_that_cannot_run_is_refused(build, message):
    with pytest.raises(lr.InputError, match=message):
        build()


@pytest.mark.parametrize("seed", range(12))
def test_a_saved_network_runs_the_same(seed, tmp_path):
    network, inputs = random_network(seed)
    lr.save_network(network, tmp_path)
    again = lr.load_network(tmp_path)
    assert again.fingerprint == network.fingerprint
    assert np.array_equal(*(lr.Simulator(n).run(inputs).potentials for n in (network, again)))


def test_the_fingerprint_follows_all_that_changes_the_traces(dcsnn):
    last = dcsnn.layers[-1].synapse
    weights = last.weights.copy()
    weights[3, 2, 1, 0] += 1
    changed = [
        replace(dcsnn, steps=14),
        replace(dcsnn, encoder=replace(dcsnn.encoder, floor=40.0)),
        replace(dcsnn, classes=dcsnn.classes[::-1]),
        replace(dcsnn, layers=(*dcsnn.layers[:-1], Layer(replace(last, weights=weights)))),
    ]
    assert len({network.fingerprint for network in (dcsnn, *changed)}) == 5
    assert replace(dcsnn, training_ids=None).fingerprint == dcsnn.fingerprint


def test_a_scipy_matrix_equals_the_dense_layer():
    random = np.random.default_rng(0)
    weights, inputs = random.integers(-3, 4, (5, 9)), random.random((4, 3, 9)) < 0.5
    synapses = Dense(weights), Sparse.from_matrix(csr_matrix(weights))
    traces = (lr.Simulator(Network((9,), [Layer(s)], 3)).run(inputs) for s in synapses)
    assert np.array_equal(*(t.potentials for t in traces))


def test_the_encoder_equals_the_plain_recipe(dcsnn, digits):
    image = digits.inputs[7].astype(float)
    channels = []
    for size, *sigmas in dcsnn.encoder.filters:
        squares = np.add.outer(*[(np.arange(size) - size // 2) ** 2] * 2)
        for first, second in (sigmas, sigmas[::-1]):
            kernel = sum(
                sign * np.exp(-squares / 2 / s**2) / s**2 for sign, s in ((1, first), (-1, second))
            )
            kernel -= kernel.mean()
            response = correlate(image, kernel / kernel.max(), mode="constant")
            response[response < 50] = 0
            channels.append(
                response / (np.abs(uniform_filter(response, 17, mode="constant")) + 1e-12)
            )
    values = np.ravel(channels)
    each = np.count_nonzero(values) // 15
    expected = np.zeros((15, values.size))
    expected[np.arange(15 * each) // each, np.argsort(-values, kind="stable")[: 15 * each]] = 1
    assert np.abs(dcsnn.encode(image[None]).frames(0, values.size) - expected).sum() <= 4


@pytest.mark.parametrize("shape", [(28, 28), (1, 28, 28), (28, 28, 1), (784,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, ">i4"])
def test_images_in_any_usual_form_give_the_same_traces(dcsnn, digits, mnist_log, shape, dtype):
    images = digits.inputs[:3].reshape(3, *shape).astype(dtype)
    assert np.array_equal(
        lr.Simulator(dcsnn).run(images).potentials, mnist_log.read(slice(3)).potentials
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: images / 255, "multiply by 255"),
        (lambda images: (images - 33.0) / 78, "from 0 to 255"),
        (lambda images: images[:, :20], r"each sample is \(20, 28\)"),
        (lambda images: np.where(images > 250, np.nan, images), "finite"),
    ],
)
def test_images_on_another_scale_or_shape_are_refused(dcsnn, digits, change, message):
    with pytest.raises(lr.InputError, match=message):
        dcsnn.prepare(change(digits.inputs[:3]))


def test_fire_once_that_the_stock_graph_cannot_hold_is_refused(dcsnn):
    assert sorted(inhibitions(dcsnn)) == [0, 1, 2, 3]
    layers = [
        Layer(Dense(np.full((2, 100), 255)), Neuron(9, fire_once=True)),
        Layer(Dense(np.eye(2))),
    ]
    with pytest.raises(lr.InputError, match="Layer 1 cannot be made to fire only once"):
        inhibitions(Network((100,), layers, 8), np.ones((1, 8, 100)))
    layers = [
        Layer(Dense(np.eye(2)), Neuron(9, bias_mant=99)),
        Layer(Dense(np.eye(2)), Neuron(0, fire_once=True)),
    ]
    with pytest.raises(lr.InputError, match=r"Layer 2 cannot .* layer 1's current, bias"):
        inhibitions(Network((2,), [*layers, Layer(Dense(np.eye(2)))], 8))


def test_an_unknown_network_lists_the_shipped_ones():
    with pytest.raises(lr.InputError, match="dcsnn-mnist"):
        lr.load_network("dcsn")

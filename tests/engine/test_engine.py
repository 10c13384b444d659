from dataclasses import replace

import numpy as np
import pytest
import slow_engine
from builders import random_network
from hypothesis import given, settings
from hypothesis import strategies as st

from lava_reject import Simulator
from lava_reject.network import Conv, Dense, DogEncoder, Layer, Network, Neuron, Pool


@settings(max_examples=400)
@given(st.integers(0, 10**6))
def test_the_engine_equals_the_slow_one(seed):
    network, inputs = random_network(seed, stock=False)
    traces = Simulator(network).run(inputs[:2])
    totals = Simulator(network).spike_totals(network.encode(network.prepare(inputs[:2])))
    classes = np.repeat(network.channel_classes, np.prod(network.shapes[-1][1:], dtype=int))
    for sample, frames in enumerate(inputs[:2]):
        v, counts, spikes = slow_engine.simulate_all(network, frames)
        for ours, theirs in zip(totals, spikes, strict=True):
            assert np.array_equal(ours[sample], theirs.sum(axis=0))
        if network.spiking:
            votes = (
                spikes[-1].reshape(len(v), -1).cumsum(axis=0) @ np.eye(classes.max() + 1)[classes]
            )
            assert np.array_equal(traces.spike_counts[sample], votes)
            assert traces.predicted[sample] == votes[-1].argmax()
        maxima = np.column_stack(
            [v[:, classes == label].max(axis=1) for label in np.unique(classes)]
        )
        assert np.array_equal(traces.potentials[sample], maxima)
        assert np.array_equal(traces.features[sample], counts)
        if traces.spec.pooled:
            ranking = np.argsort(-v, axis=1, kind="stable")[:, : traces.spec.ranks]
            assert np.array_equal(traces.top_neurons[sample], ranking)


@pytest.mark.parametrize("weight", [255, -255])
@pytest.mark.parametrize(
    "neuron", [Neuron(), Neuron(32766, fire_once=True), Neuron(40000, fire_once=True)]
)
def test_sums_past_16_bits(weight, neuron):
    layers = [Layer(Dense(np.full((2, 500), weight)), neuron), Layer(Dense(np.eye(2)))]
    network = Network((500,), layers if neuron.fire_once else layers[:1], 4)
    frames = np.arange(500) < np.array([100, 28, 400, 500])[:, None]
    expected, _ = slow_engine.simulate(network, frames)
    assert np.array_equal(Simulator(network).run(frames[None]).potentials[0], expected)


@pytest.mark.parametrize("synapse", [Conv(np.full((1, 1, 1, 1), 35)), Pool(1, weight=35)])
def test_a_neuron_that_subtracts_fires_on_without_input(synapse):
    layers = [Layer(Pool(1), Neuron(0)), Layer(synapse, Neuron(10, subtracts=True))]
    simulator = Simulator(Network((1, 1, 1), [*layers, Layer(Dense(np.ones((1, 1))))], 6))
    inputs = np.eye(6, dtype=bool)[[0, 4]].reshape(2, 6, 1, 1, 1)
    spikes_so_far = [[1, 2, 3, 3, 3, 3], [0, 0, 0, 0, 1, 2]]  # 35, 25 and 15 are above 10.
    assert (simulator.run(inputs).potentials[..., 0] // 64).tolist() == spikes_so_far
    batch = simulator.step_by_step(inputs)
    for step in range(6):
        batch.advance(np.arange(2), step)
    assert (batch.traces.potentials[..., 0] // 64).tolist() == spikes_so_far


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(3, 41))
def test_wide_busy_layers_equal_the_slow_engine_and_their_own_single_steps(seed, steps):
    random = np.random.default_rng(seed)

    def dense(*shape):
        return Dense(random.integers(-127, 128, shape) * random.choice([1, 2]), -seed % 2)

    layers = [
        Layer(dense(270, 300), Neuron(20, dv=2000), delays=random.integers(1 + seed % 3, size=270)),
        Layer(dense(290, 270), Neuron(20, dv=2000), dense(290, 290) if seed % 5 else None),
        Layer(dense(4, 290)),
    ]
    network = Network((300,), layers, steps)
    inputs = random.random((2, steps, 300)) < random.uniform(0.1, 0.9, (2, steps, 1))
    whole, batch = Simulator(network).run(inputs), Simulator(network).step_by_step(inputs)
    for step in range(steps):
        batch.advance(np.arange(2), step)
    assert np.array_equal(whole.potentials[1], slow_engine.simulate(network, inputs[1])[0])
    assert np.array_equal(whole.operations, batch.traces.operations)


def test_stepping_a_batch_equals_running_it_and_a_stopped_sample_costs_nothing(dcsnn, digits):
    simulator = Simulator(dcsnn)
    whole, batch = simulator.run(digits.inputs[:6]), simulator.step_by_step(digits.inputs[:6])
    for step in range(dcsnn.steps):
        batch.advance(np.arange(6) if step < 5 else np.arange(3), step)
    for name, array in whole[:3].arrays().items():
        assert np.array_equal(getattr(batch.traces, name)[:3], array)
    assert whole.operations[3:, 5:].any()
    assert not batch.traces.operations[3:, 5:].any()


def test_operations_count_each_synapse_of_each_spike():
    layers = [
        Layer(Conv(np.ones((2, 1, 3, 3)), padding=1), Neuron(0, fire_once=True)),
        Layer(Pool(2), Neuron(0, fire_once=True)),
        Layer(Dense(np.ones((3, 8)))),
    ]
    corner = np.zeros((1, 1, 1, 4, 4))
    corner[..., 0, 0] = 1
    operations = Simulator(Network((1, 4, 4), layers, 1)).run(corner).operations
    assert operations.tolist() == [[2 * 4 + 8 + 2 * 3]]


def test_a_blank_image_is_silent_even_with_a_bias(dcsnn, digits):
    images = np.stack([np.zeros((28, 28), np.uint8), digits.inputs[0]])
    biased = Layer(dcsnn.layers[-1].synapse, Neuron(bias_mant=5))
    for network in (dcsnn, replace(dcsnn, layers=(*dcsnn.layers[:-1], biased))):
        assert Simulator(network).run(images).silent.tolist() == [True, False]


def test_the_shipped_network_reaches_the_published_accuracy(mnist_log):
    assert (mnist_log.read(features=False).predicted == mnist_log.labels).mean() >= 0.972


def test_the_shipped_readout_cannot_overflow(dcsnn):
    readout = Network(dcsnn.shapes[-2], dcsnn.layers[-1:], 1)
    v, _ = slow_engine.simulate(readout, np.ones((1, *dcsnn.shapes[-2])))
    assert v.min() > 0  # A neuron that overflowed would have fired, and be at 0.


class TestAgainstSpykeTorch:
    @pytest.fixture(scope="class")
    @staticmethod
    def reference(shared):
        return dict(np.load(shared / "networks/dcsnn-reference.npz"))

    @staticmethod
    def layers(reference):
        def once(name, padding):
            threshold = int(reference[f"{name}_threshold"])
            return Layer(
                Conv(reference[f"{name}_weight"], padding=padding),
                Neuron(threshold, fire_once=True),
            )

        pools = [Layer(Pool(size), Neuron(0, fire_once=True)) for size in (2, 3)]
        last = Layer(Conv(reference["conv3_weight"], padding=2))
        return [once("conv1", 2), pools[0], once("conv2", 1), pools[1], last]

    @staticmethod
    def frames(reference):
        return reference["input_step"][:, None] == np.arange(15)[:, None, None, None]

    def test_encoder(self, reference):
        network = Network((6, 28, 28), [Layer(Pool(1))], 15, encoder=DogEncoder())
        steps = Simulator(network).first_spikes(network.encode(reference["images"]))
        assert (steps == reference["input_step"]).mean() >= 0.999

    @pytest.mark.parametrize(("name", "depth"), [("conv1", 1), ("conv2", 3)])
    def test_spike_steps(self, reference, name, depth):
        network = Network((6, 28, 28), [*self.layers(reference)[:depth], Layer(Pool(1))], 15)
        steps = Simulator(network).first_spikes(network.encode(self.frames(reference)))
        assert np.array_equal(steps, reference[f"{name}_step"])

    def test_every_readout_potential(self, reference):
        from lava_reject.engine.simulator import Stepper

        stepper = Stepper(Simulator(Network((6, 28, 28), self.layers(reference), 15)))
        for frames, expected in zip(
            self.frames(reference), reference["conv3_potential"], strict=True
        ):
            potentials = [
                stepper.step(frame, first=step == 0)[0] for step, frame in enumerate(frames)
            ]
            assert np.array_equal(potentials, 64 * expected.reshape(15, -1))

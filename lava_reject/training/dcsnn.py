"""Trains a DCSNN layer by layer. Each layer learns from the integer layers below it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.copies import shifted
from lava_reject.engine import Simulator
from lava_reject.network import Conv, DogEncoder, Layer, Network, Neuron, Pool
from lava_reject.network.neuron import MAX_THRESHOLD
from lava_reject.runtime.parallel import in_threads, spans
from lava_reject.training import rstdp, stdp
from lava_reject.training.checkpoint import Checkpoint, Checkpoints
from lava_reject.training.recipe import Hidden, Readout, Recipe, validation_split

_UNIT = 254  # A weight of 1.0 as an integer.


class Trainer:
    """One run of a recipe. The last `recipe.validation` of a seeded shuffle picks the epoch."""

    def __init__(self, recipe: Recipe, images: Array, labels: Array, seed: int) -> None:
        self._recipe, self._labels, self._seed = recipe, labels, seed
        encoder = DogEncoder()
        shape = (2 * len(encoder.filters), *images.shape[1:])
        self._bare = Network(shape, (Layer(Pool(1)),), recipe.steps, encoder=encoder)
        self._images = self._bare.prepare(images)
        inputs, blank = shape[0], []
        for section in recipe.hidden:
            blank.append(np.zeros((section.features, inputs, section.kernel, section.kernel)))
            inputs = section.features
        self._below(blank)  # Shapes that do not fit are refused now, not after hours.
        self.training, self.validation = validation_split(recipe, len(images), seed)
        each = recipe.readout.features_per_class
        self._classes = np.arange((labels.max() + 1) * each) // each

    def run(self, checkpoints: Checkpoints[Checkpoint], advance: Callable[[int], None]) -> Network:
        """Train from the latest checkpoint to the end. `advance` counts epochs."""
        readout = self._recipe.readout
        sections: tuple[Hidden | Readout, ...] = (*self._recipe.hidden, readout)
        start = checkpoints.latest
        advance(sum(section.epochs for section in sections[: len(start.finished)]) + start.epoch)
        for section in sections[len(start.finished) :]:
            state = checkpoints.latest
            if isinstance(section, Hidden):
                epochs = self._stdp(section, state)
            else:
                epochs = self._rstdp(section, state)
            for state in epochs:
                checkpoints.keep(state)
                advance(1)
            if section is not readout:
                assert state.weights is not None
                checkpoints.keep(Checkpoint(state.run, (*state.finished, state.weights)))
        state = checkpoints.latest
        assert state.best is not None
        below = self._below(state.finished)
        last = Layer(Conv(_fit_readout(state.best, below.shapes[-2]), padding=readout.kernel // 2))
        return replace(below, layers=(*below.layers[:-1], last), classes=self._classes)

    def _below(self, finished: Sequence[Array]) -> Network:
        """The trained layers as integers, under a stand-in for the next."""
        layers = []
        for section, weights in zip(self._recipe.hidden, finished, strict=False):
            conv = Conv(np.rint(_UNIT * weights), padding=section.kernel // 2)
            layers.append(Layer(conv, Neuron(round(_UNIT * section.threshold), fire_once=True)))
            layers.append(Layer(Pool(section.pool), Neuron(0, fire_once=True)))
        return replace(self._bare, layers=(*layers, *self._bare.layers))

    def _arrivals(self, below: Network, images: Array, keep: Callable[[Array], Array]) -> Array:
        """What `keep` makes of the steps at which the inputs of the next layer spike."""
        simulator = Simulator(below)

        def arrivals(rows: slice) -> Array:
            return keep(simulator.first_spikes(below.encode(images[rows])))

        return np.concatenate(list(in_threads(arrivals, simulator.batches(len(images)))))

    def _random(self, state: Checkpoint, epoch: int) -> np.random.Generator:
        """A generator for one epoch of one layer, so that a resumed run draws the same numbers."""
        return np.random.default_rng([self._seed, len(state.finished) + 1, epoch])

    def _weights(self, section: Hidden | Readout, state: Checkpoint, *shape: int) -> Array:
        if state.weights is not None:
            return state.weights
        size = (*shape, section.kernel, section.kernel)
        drawn = self._random(state, 0).normal(section.initial_mean, section.initial_deviation, size)
        return drawn.clip(0, 1).astype(np.float32)

    def _stdp(self, section: Hidden, state: Checkpoint) -> Iterator[Checkpoint]:
        below = self._below(state.finished)
        arrivals = self._arrivals(below, self._images, lambda steps: steps.astype(np.uint8))
        weights = self._weights(section, state, section.features, arrivals.shape[1])
        weights = weights.transpose(1, 2, 3, 0).copy()
        rule = stdp.Competition(section.threshold, section.winners, section.radius)
        for epoch in range(state.epoch + 1, section.epochs + 1):
            order = self._random(state, epoch).permutation(self.training)
            seen = (epoch - 1) * len(order) + np.arange(len(order))
            doublings = np.minimum(seen // section.doubles_every, 64)
            rates = np.minimum(section.rate * 2.0**doublings, section.top_rate)
            for rows in spans(len(order), 1000):
                batch = arrivals[order[rows]]
                stdp.learn(
                    weights, batch, self._recipe.steps, rule, rates[rows], section.depression
                )
            yield replace(state, epoch=epoch, weights=weights.transpose(3, 0, 1, 2).copy())

    def _rstdp(self, section: Readout, state: Checkpoint) -> Iterator[Checkpoint]:
        below = self._below(state.finished)

        def inputs(images: Array) -> Array:
            return self._arrivals(below, images, lambda steps: rstdp.pack(steps < below.steps))

        images, labels = self._images[self.training], self._labels[self.training]
        spiked = np.concatenate([inputs(shifted(images, *shift)) for shift in section.shifts])
        labels = np.tile(labels, len(section.shifts))
        held = inputs(self._images[self.validation]), self._labels[self.validation]
        weights = self._weights(section, state, len(self._classes), below.shapes[-2][0])
        learner, recent = rstdp.Learner(weights, self._classes), rstdp.Outcome(*state.recent)
        gains = np.geomspace(*section.gain, section.epochs)
        for epoch in range(state.epoch + 1, section.epochs + 1):
            random = self._random(state, epoch)
            order = random.permutation(len(images))
            order += len(images) * random.integers(len(section.shifts), size=len(images))
            for rows in spans(len(order), section.window):
                rule = _rule(section, gains[epoch - 1], recent)
                recent = learner.learn(spiked, labels, order[rows], rule)
            state = replace(state, epoch=epoch, weights=learner.weights, recent=recent)
            accuracy = learner.learn(*held, np.arange(len(self.validation)), rstdp.Rule()).accuracy
            if accuracy >= state.best_accuracy:
                state = replace(state, best=state.weights, best_accuracy=accuracy, best_epoch=epoch)
            yield state


def _rule(section: Readout, gain: float, recent: rstdp.Outcome) -> rstdp.Rule:
    """Rewards and punishments in balance. A window with no wins, or only wins, stops neither."""
    least = 1 / section.window
    accuracy = min(max(recent.accuracy, least), 1 - least)
    reward = min(1.0, (1 - accuracy) * accuracy / max(recent.rewarded, least))

    def scaled(changes: tuple[float, float], factor: float) -> tuple[float, float]:
        return float(gain * factor * changes[0]), float(gain * factor * changes[1])

    changes = scaled(section.reward, reward), scaled(section.punishment, accuracy)
    return rstdp.Rule(*changes, section.bounds, section.margin)


def _fit_readout(weights: Array, shape: tuple[int, ...]) -> Array:
    """The finest integer weights that cannot overflow the readout, even if all inputs spike."""
    everything = np.pad(np.ones(shape[1:]), weights.shape[-1] // 2)
    windows = np.lib.stride_tricks.sliding_window_view(everything, weights.shape[2:])

    def most(values: Array) -> float:
        return float(np.einsum("fij,yxij->fyx", values.sum(axis=1, dtype=float), windows).max())

    unit = int(min(_UNIT, MAX_THRESHOLD / max(most(weights), 1)))
    while most(np.rint(unit * weights)) > MAX_THRESHOLD:
        unit -= 1
    return np.rint(unit * weights)

"""Runs an imported network's real-valued layers, and keeps what a probe would see."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import BatchBackend
from lava_reject.backends.floating.stepping import DELAYED, INTEGRAL, V, advance
from lava_reject.backends.floating.wiring import neurons_of, slot_order, wiring_of
from lava_reject.backends.inputs import prepared_call
from lava_reject.engine.readout import Readout
from lava_reject.importers.real import RealLayer
from lava_reject.logs import Traces, TraceSpec
from lava_reject.network import Network, Spikes
from lava_reject.network.encoders import DirectEncoder
from lava_reject.network.setup import setup_of
from lava_reject.runtime.parallel import cores
from lava_reject.storage import archive

_BATCH_BYTES = 2**24
_MOST_SAMPLES = 256


class FloatBackend(BatchBackend):
    """The target `float`. `network` is the integer form, which gives the encoder and readout."""

    def __init__(
        self, network: Network, layers: tuple[RealLayer, ...], white: float | None = None
    ) -> None:
        self.network, self.layers, self._white = network, layers, white
        orders = [slot_order(shape) for shape in network.shapes[1:]]
        self.orders = [np.arange(math.prod(network.input_shape)), *orders]
        self.tables = [
            (wiring_of(layer.synapse, inputs), neurons_of(layer))
            for layer, inputs in zip(layers, self.orders, strict=False)
        ]
        readout = Readout.of(network.shapes[-1], network.channel_classes)
        spec = readout.spec(network.steps, len(self.orders[-2]), network.spiking)
        setup = setup_of(network)
        contents = tuple(layer.contents for layer in layers)
        parts = network.shapes, network.channel_classes, replace(setup, seed=None), contents
        spec = replace(spec, fingerprint=archive.digest(parts), setup=replace(setup, floating=True))
        signed = getattr(network.encoder, "signed", False)  # There, black is not zero.
        blank = np.zeros((1, *[network.steps] * (not signed), *network.input_shape), np.uint8)
        resting = FloatBatch(self, spec, blank).finished().potentials[0]
        spec = replace(spec, resting=resting if resting.any() else None)
        super().__init__("float", spec, network.input_shape)

    def prepare(self, inputs: Any) -> Array:
        return prepared_call(self.network, inputs, self._white)

    def simulate(self, prepared: Array) -> Traces:
        return self.start(prepared).finished()

    def start(self, prepared: Array) -> "FloatBatch":
        return FloatBatch(self, self.spec, np.asarray(prepared))

    def batch_size(self, samples: int, stepped: bool) -> int:
        size = sum(map(len, self.orders)) * (2 * self.network.steps + 4 * DELAYED)
        return max(1, min(_MOST_SAMPLES, _BATCH_BYTES // size, -(-samples // cores())))


class FloatBatch:
    """Samples in flight together. `traces` fills as they advance."""

    def __init__(self, backend: FloatBackend, spec: TraceSpec, prepared: Array) -> None:
        self._backend, self._prepared, samples = backend, prepared, len(prepared)
        depths = (int(layer.delays.max()) for layer in backend.layers)
        self._states = [
            np.zeros((samples, DELAYED + depth + bool(depth), len(order)), np.float32)
            for depth, order in zip(depths, backend.orders[1:], strict=True)
        ]
        shape = samples, spec.steps
        self.traces = Traces(
            spec,
            np.zeros((*shape, spec.classes), np.float32),
            np.zeros((*shape, spec.ranks), np.int32) if spec.pooled else None,
            np.zeros((samples, spec.features), np.uint16),
            np.zeros(shape, np.int64),
            np.zeros((*shape, spec.classes), np.int32) if spec.spiking else None,
        )

    def finished(self) -> Traces:
        """Take all samples through all steps."""
        self._run(self._events, np.arange(len(self.traces)), slice(0, self.traces.spec.steps))
        return self.traces

    def advance(self, rows: Array, step: int) -> None:
        """Take `rows`, which have had all earlier steps, through `step`."""
        starts = self._events.starts
        column = min(step, starts.shape[1] - 2)
        own = self._events._replace(starts=np.ascontiguousarray(starts[rows, column : column + 2]))
        self._run(own, np.asarray(rows, np.int64), slice(step, step + 1))

    @cached_property
    def _events(self) -> Spikes:
        """Direct input is not rounded, and an image's is one step that is held."""
        network, values = self._backend.network, self._prepared
        if not isinstance(network.encoder, DirectEncoder):
            return _with_floats(network.encode(values))
        if network.takes_as_images(values):
            values = values[:, None]
            if values.dtype == np.uint8:
                signed = network.encoder.signed
                values = values * np.float32((1 + signed) / 255) - np.float32(signed)
        lit = values != 0
        return Spikes.from_frames(lit)._replace(values=values[lit].astype(np.float32))

    def _run(self, events: Spikes, rows: Array, steps: slice) -> None:
        backend, traces, network = self._backend, self.traces, self._backend.network
        shape = len(rows), steps.stop - steps.start
        operations, spikes = np.zeros(shape, np.int64), None
        shown = INTEGRAL if network.spiking or network.integrates else V
        for tables, state in zip(backend.tables, self._states, strict=True):
            if spikes is not None:
                events = _with_floats(Spikes.from_frames(spikes))
            if last := state is self._states[-1]:
                self._count_features(events, spikes, rows, shape[1])
            spikes = np.empty((*shape, state.shape[2]), np.int16)
            levels = np.empty((last * shape[0], *spikes.shape[1:]), np.float32)
            advance(*tables, events, state, rows, steps.start, spikes, levels, shown, operations)
        assert traces.operations is not None
        assert spikes is not None
        traces.operations[rows, steps] = operations
        if traces.top_neurons is not None:  # The neurons of a class are neighbours.
            places = np.argsort(backend.orders[-1])
            levels, by_class = levels[..., places], (*shape, traces.spec.classes, -1)
            ranked = np.argsort(-levels, kind="stable")
            traces.top_neurons[rows, steps] = ranked[..., : traces.spec.ranks]
            levels = levels.reshape(by_class).max(axis=-1)
            spikes = spikes[..., places].reshape(by_class).sum(axis=-1)
        traces.potentials[rows, steps] = levels
        if traces.spike_counts is not None:
            earlier = traces.spike_counts[rows, steps.start - 1, None] if steps.start else 0
            traces.spike_counts[rows, steps] = earlier + spikes.cumsum(axis=1, dtype=np.int32)

    def _count_features(
        self, events: Spikes, spikes: Array | None, rows: Array, steps: int
    ) -> None:
        """Add the spikes that enter the last synapse: a layer's, or else the input's `events`."""
        features, order = self.traces.features, self._backend.orders[-2]
        assert features is not None
        if spikes is None:
            held = steps // (events.starts.shape[1] - 1)
            counts = held * Spikes.plain(events.starts, events.lines).totals(order.shape)
        else:
            counts = spikes.sum(axis=1, dtype=np.int32)[:, np.argsort(order)]
        features[rows] = np.minimum(features[rows] + counts, 2**16 - 1)


def _with_floats(events: Spikes) -> Spikes:
    """With payloads as the kernel takes them."""
    return events._replace(values=events.values.astype(np.float32))

"""The `fast` engine: batches of samples through a network, with no Lava runtime."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.program import (
    Program,
    compile_program,
    layer_starts,
    with_weights,
)
from lava_reject.engine.readout import Readout
from lava_reject.engine.state import State
from lava_reject.engine.stepping import Output, advance
from lava_reject.engine.wiring import grid, slots
from lava_reject.logs.traces import Traces, TraceSpec
from lava_reject.network import Network, Spikes
from lava_reject.network.setup import setup_of
from lava_reject.runtime.parallel import cores, in_threads, spans
from lava_reject.runtime.simd import LANES, aligned_zeros

_BATCH_BYTES = 2**25
_SMALL = 2**14  # With so few slots, larger batches are needed to hide their overhead.


class Simulator:
    """Runs a network bit for bit as Lava's fixed-point processes do, less their pipeline delay.

    Args:
        network: The network to run.
        like: A simulator whose tables are reused, which saves time. Its network may differ only
            in dense and conv weights, and in thresholds.

    Example:
        >>> from lava_reject.network import Dense, Layer, Network
        >>> network = Network((2,), [Layer(Dense(np.eye(2)))], steps=3)
        >>> Simulator(network).spec.classes
        2
    """

    def __init__(self, network: Network, like: "Simulator | None" = None) -> None:
        self.network = network
        self.program: Program = (
            with_weights(like.program, network) if like else compile_program(network)
        )
        features = math.prod(network.shapes[-2])
        self._spec = self._readout().spec(network.steps, features, network.spiking)

    @cached_property
    def spec(self) -> TraceSpec:
        """What this network's traces have in common."""
        blank = Spikes.plain(np.zeros((1, self.network.steps + 1), np.int64), np.zeros(0, np.int32))
        if getattr(self.network.encoder, "signed", False):  # There, black is not zero.
            blank = self.network.encode(np.zeros((1, *self.network.input_shape), np.uint8))
        resting = self._whole(blank).potentials[0]
        known: Any = {"fingerprint": self.network.fingerprint, "setup": setup_of(self.network)}
        return replace(self._spec, resting=resting if resting.any() else None, **known)

    def run(self, inputs: Array) -> Traces:
        """Run each sample from a state of rest, on all cores.

        Args:
            inputs: Spikes shaped (samples, steps, *input_shape) or, if the network has an
                encoder, images shaped (samples, *image).

        Returns:
            The traces. Their `potentials` are shaped (samples, steps, classes), in units of 1/64
            of a weight, and `predicted` has each sample's label.

        Example:
            >>> from lava_reject.network import Dense, Layer, Network
            >>> network = Network((2,), [Layer(Dense(np.eye(2)))], steps=3)
            >>> traces = Simulator(network).run(np.array([[[0, 1], [1, 1], [0, 1]]]))
            >>> traces.potentials[0, -1].tolist(), traces.predicted.tolist()
            ([64, 192], [1])
        """
        return Traces.join(list(self.stream(self.network.prepare(inputs))))

    def stream(self, prepared: Array) -> Iterator[Traces]:
        """The traces of what `Network.prepare` returned, batch by batch."""
        return in_threads(lambda rows: self.simulate(prepared[rows]), self.batches(len(prepared)))

    def simulate(self, prepared: Array) -> Traces:
        """The traces of one batch, on this thread."""
        return _traces(self.spec, self._whole(self.network.encode(prepared)))

    def step_by_step(self, prepared: Array) -> "Batch":
        """Samples that advance only when asked, so that a decided one can stop."""
        return Batch(self, self.network.encode(prepared))

    def batches(self, samples: int, together: bool = False) -> list[slice]:
        """Batches that bound memory and keep every core busy. Samples that advance `together`
        each need a state of their own.
        """
        frame = math.prod(self.network.input_shape) + self._spec.classes
        size = (
            self.network.steps * frame + self._spec.features + together * 2 * len(self.program.bias)
        )
        most = 256 if len(self.program.bias) > _SMALL else 1024
        return spans(samples, max(1, min(most, _BATCH_BYTES // size, -(-samples // cores()))))

    def first_spikes(self, spikes: Spikes) -> Array:
        """The step at which each input of the last synapse first spikes; `steps` for never."""
        first = self._whole(spikes, timed=True).first_spikes
        return first.reshape(-1, *self.network.shapes[-2])

    def spike_totals(self, spikes: Spikes) -> list[Array]:
        """How often each neuron of each layer spikes, up to 32,767, in the steps of `spikes`."""
        return _by_layer(self, self._whole(spikes, tallied=True).tallies)

    def peaks(self, spikes: Spikes) -> Array:
        """The largest |u|, v and -v in each layer, and then in a spiking readout's integrators.

        They are taken before u wraps and v saturates. Layers that keep neither give zeros.
        """
        stages = self.program.stages
        output = self._output(len(spikes.starts), self.network.steps)
        output = output._replace(peaks=np.zeros((len(stages), 3 * LANES), np.int32))
        peaks = self._whole(spikes, output).peaks
        return peaks.reshape(-1, 3, LANES).max(axis=2)[stages["holds"] == 0]

    def _readout(self) -> Readout:
        return Readout.of(self.network.shapes[-1], self.network.channel_classes)

    def _output(
        self, samples: int, steps: int, timed: bool = False, tallied: bool = False
    ) -> Output:
        spec = self._spec
        return Output(
            np.zeros((samples, steps, spec.classes), np.int32),
            np.zeros((samples, steps, spec.ranks), np.int32),
            np.zeros((samples, spec.features), np.min_scalar_type(spec.steps)),
            np.zeros((samples, steps), np.int64),
            np.full((samples, spec.features * timed), steps, np.int32),
            np.zeros((samples, steps, spec.classes * spec.spiking), np.int32),
            aligned_zeros((samples, len(self.program.bias) * tallied), np.int16),
            np.zeros((0, 3 * LANES), np.int32),
        )

    def _whole(self, spikes: Spikes, output: Output | None = None, **wanted: bool) -> Output:
        samples, steps = len(spikes.starts), spikes.starts.shape[1] - 1
        output = output or self._output(samples, steps, **wanted)
        state, rows = State.at_rest(self.program, 1), np.arange(samples)
        advance(self.program, state, self._readout(), spikes, rows, 0, steps, True, output)
        return output


class Batch:
    """Samples in flight together. `traces` fills as they advance."""

    def __init__(self, simulator: Simulator, spikes: Spikes) -> None:
        self._simulator, self._spikes = simulator, spikes
        self._state = State.at_rest(simulator.program, len(spikes.starts))
        self._readout = simulator._readout()
        self._output = simulator._output(len(spikes.starts), simulator.network.steps)
        self.traces = _traces(simulator.spec, self._output)

    def advance(self, rows: Array, step: int) -> None:
        """Take `rows`, which have had all earlier steps, through `step`."""
        program = self._simulator.program
        advance(
            program,
            self._state,
            self._readout,
            self._spikes,
            rows,
            step,
            step + 1,
            False,
            self._output,
        )


class Stepper:
    """One sample, a step at a time, for a caller that supplies each frame as it comes."""

    def __init__(self, simulator: Simulator, tallied: bool = False) -> None:
        self._simulator, self._program = simulator, simulator.program
        self._state = State.at_rest(self._program, 1)
        self._readout = simulator._readout()
        output = simulator._output(1, 1, tallied=tallied)
        self._output = output._replace(top_neurons=np.zeros((1, 1, 0), np.int32))
        last = self._program.stages[self._program.stages["last"] != 0][0]
        self._own = last["start"] + slots(simulator.network.shapes[-1])
        self._slots = self._own + last["twin"]
        self._rows = np.arange(1)

    def step(self, frame: Array, first: bool) -> tuple[Array, Array]:
        """Return the readout's potentials and the spikes into the last synapse, both flat."""
        lines = np.flatnonzero(frame != 0).astype(np.int32)
        values = frame.ravel()[lines].astype(np.int32)
        spikes = Spikes(np.array([[0, len(lines)]]), lines, values)
        self._output.features[:] = self._output.tallies[:] = 0
        advance(
            self._program, self._state, self._readout, spikes, self._rows, 0, 1, first, self._output
        )
        return self._state.v[0].take(self._slots), self._output.features[0]

    def readout_spikes(self) -> Array:
        """The last layer's flat spikes in the last step, if `tallied`."""
        return self._output.tallies[0].take(self._own)

    def spikes(self) -> list[Array]:
        """Each layer's spikes in the last step, if `tallied`."""
        return [layer[0] for layer in _by_layer(self._simulator, self._output.tallies)]

    def state(self) -> tuple[list[Array], list[Array]]:
        """Each layer's u and v. Those that the engine need not keep are zero."""
        u = self._state.u if self._state.u.size else np.zeros_like(self._state.v)
        us, vs = (_by_layer(self._simulator, part) for part in (u, self._state.v))
        return [layer[0] for layer in us], [layer[0] for layer in vs]


def _by_layer(simulator: Simulator, values: Array) -> list[Array]:
    """Views of (samples, slots), shaped (samples, *layer) for each layer."""
    layers = []
    for start, shape in zip(
        layer_starts(simulator.program), simulator.network.shapes[1:], strict=True
    ):
        own = values[:, start : start + math.prod(grid(shape))].reshape(len(values), *shape[1:], -1)
        layers.append(np.moveaxis(own[..., : shape[0]], -1, 1))
    return layers


def _traces(spec: TraceSpec, output: Output) -> Traces:
    top_neurons = output.top_neurons if spec.pooled else None
    counts = output.spike_counts if spec.spiking else None
    return Traces(spec, output.potentials, top_neurons, output.features, output.operations, counts)

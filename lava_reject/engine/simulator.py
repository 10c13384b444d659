"""The `fast` engine: batches of samples through a network, with no Lava runtime."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lava_reject.arrays import Array
from lava_reject.engine.neurons import fire, list_spikes, reset
from lava_reject.engine.program import Program, compile_program, slots
from lava_reject.engine.readout import Readout, summarise
from lava_reject.engine.state import State, at
from lava_reject.engine.synapses import deliver, pass_first
from lava_reject.jit import kernel
from lava_reject.logs.traces import Traces, TraceSpec
from lava_reject.network import Network, Spikes
from lava_reject.parallel import cores, in_threads, spans

_BATCH_BYTES = 2**25


class _Output(NamedTuple):
    potentials: Array
    top_neurons: Array
    features: Array
    operations: Array  # (samples, steps): synaptic operations
    first_spikes: Array  # (samples, features), or (samples, 0) if not wanted


class Simulator:
    """Runs a network bit for bit as Lava's fixed-point processes do, less their pipeline delay."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.program = compile_program(network)
        spec = self._readout().spec(network.steps, math.prod(network.shapes[-2]))
        self._spec = replace(spec, fingerprint=network.fingerprint)

    @cached_property
    def spec(self) -> TraceSpec:
        """What this network's traces have in common."""
        nothing = np.zeros(0, np.int32)
        blank = Spikes(np.zeros((1, self.network.steps + 1), np.int64), nothing, nothing)
        resting = self._whole(blank).potentials[0]
        return replace(self._spec, resting=resting if resting.any() else None)

    def run(self, inputs: Array) -> Traces:
        """The traces of images, or of spikes shaped (samples, steps, ...), on all cores."""
        return Traces.join(list(self.stream(self.network.prepare(np.asarray(inputs)))))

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
        return spans(samples, max(1, min(256, _BATCH_BYTES // size, -(-samples // cores()))))

    def first_spikes(self, spikes: Spikes) -> Array:
        """The step at which each input of the last synapse first spikes; `steps` for never."""
        first = self._whole(spikes, timed=True).first_spikes
        return first.reshape(-1, *self.network.shapes[-2])

    def _readout(self) -> Readout:
        return Readout.of(self.network.shapes[-1], self.network.channel_classes)

    def _output(self, samples: int, steps: int, timed: bool = False) -> _Output:
        spec = self._spec
        return _Output(
            np.zeros((samples, steps, spec.classes), np.int32),
            np.zeros((samples, steps, spec.ranks), np.int32),
            np.zeros((samples, spec.features), np.min_scalar_type(spec.steps)),
            np.zeros((samples, steps), np.int64),
            np.full((samples, spec.features * timed), steps, np.int32),
        )

    def _whole(self, spikes: Spikes, timed: bool = False) -> _Output:
        samples, steps = len(spikes.starts), self.network.steps
        output = self._output(samples, steps, timed)
        state, rows = State.at_rest(self.program, 1), np.arange(samples)
        _advance(self.program, state, self._readout(), spikes, rows, 0, steps, True, output)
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
        _advance(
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

    def __init__(self, simulator: Simulator) -> None:
        self._program = simulator.program
        self._state = State.at_rest(self._program, 1)
        self._readout = simulator._readout()
        self._output = simulator._output(1, 1)._replace(top_neurons=np.zeros((1, 1, 0), np.int32))
        self._slots = self._program.layers["start"][-1] + slots(simulator.network.shapes[-1])
        self._rows = np.arange(1)

    def step(self, frame: Array, first: bool) -> tuple[Array, Array]:
        """Return the readout's potentials and the spikes into the last synapse, both flat."""
        lines = np.flatnonzero(frame != 0).astype(np.int32)
        values = frame.ravel()[lines].astype(np.int32)
        spikes = Spikes(np.array([[0, len(lines)]]), lines, values)
        self._output.features[:] = 0
        _advance(
            self._program, self._state, self._readout, spikes, self._rows, 0, 1, first, self._output
        )
        return self._state.v[0].take(self._slots), self._output.features[0]


def _traces(spec: TraceSpec, output: _Output) -> Traces:
    top_neurons = output.top_neurons if spec.pooled else None
    return Traces(spec, output.potentials, top_neurons, output.features, output.operations)


@kernel
def _advance(
    program: Program,
    state: State,
    readout: Readout,
    inputs: Spikes,
    samples: Array,
    start: int,
    stop: int,
    fresh: bool,
    output: _Output,
) -> None:
    """Take each of `samples` through steps `start` to `stop`, from rest if `fresh`."""
    last = len(program.layers) - 1
    for sample in samples:
        memory = sample % len(state.v)
        if fresh:
            reset(program, state, memory)
        counts, first_spikes = output.features[sample], output.first_spikes[sample]
        top = output.top_neurons[sample]
        for step in range(start, stop):
            events = slice(inputs.starts[sample, step], inputs.starts[sample, step + 1])
            spikes, values, fired = inputs.lines[events], inputs.values[events], 0
            for number in range(last + 1):
                layer = program.layers[number]
                if layer.first_spike:
                    output.operations[sample, step] += pass_first(program, state, fired)
                else:
                    if number:
                        spikes = state.spikes[: list_spikes(state, fired)]
                    output.operations[sample, step] += deliver(
                        program, state, layer, memory, spikes, values
                    )
                fired = fire(program, state, layer, memory)
            for slot in spikes:
                neuron = at(program.neurons[at(slot)])
                counts[neuron] += 1
                if len(first_spikes):
                    first_spikes[neuron] = min(first_spikes[neuron], step)
            v = state.v[memory][program.layers[last].start :]
            earlier = top[step - 1] if step else top[0][:0]
            summarise(readout, v, output.potentials[sample, step], top[step], earlier)

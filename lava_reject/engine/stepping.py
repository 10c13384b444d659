"""The kernel that takes samples through their steps: a layer at a time, for a block of steps."""

from typing import NamedTuple

from lava_reject.arguments.arrays import Array
from lava_reject.engine.neurons import fire, list_spikes, measure, reset, tally
from lava_reject.engine.program import (
    ANY_SPIKE,
    COPIED,
    POOLED,
    Program,
)
from lava_reject.engine.readout import Readout, count_votes, summarise
from lava_reject.engine.routing import hold, route
from lava_reject.engine.sharing import list_pattern, note_fired, note_inputs, recall, spread
from lava_reject.engine.state import BLOCK, SHARED, State, at
from lava_reject.engine.synapses import deliver, pool
from lava_reject.network import Spikes
from lava_reject.runtime.jit import inner, kernel


class Output(NamedTuple):
    potentials: Array
    top_neurons: Array
    features: Array
    operations: Array  # (samples, steps): synaptic operations
    first_spikes: Array  # (samples, features), or (samples, 0) if not wanted
    spike_counts: Array  # (samples, steps, classes), or with no classes unless spiking
    tallies: Array  # (samples, slots): every neuron's spikes; or (samples, 0)
    peaks: Array  # (stages, 3 x LANES): see `measure`; or no stages


@kernel
def advance(
    program: Program,
    state: State,
    readout: Readout,
    inputs: Spikes,
    samples: Array,
    start: int,
    stop: int,
    fresh: bool,
    output: Output,
) -> None:
    """Take each of `samples` through steps `start` to `stop`, from rest if `fresh`."""
    for sample in samples:
        if fresh:
            reset(program, state, sample % len(state.v))
        for first in range(start, stop, BLOCK):
            steps, number = (first, min(first + BLOCK, stop)), 0
            while number < len(program.stages):
                _take_steps(program, state, readout, inputs, sample, number, steps, output)
                number += program.stages[number].parts
            state.clock[sample % len(state.v)] += steps[1] - first


@inner
def _take_steps(
    program: Program,
    state: State,
    readout: Readout,
    inputs: Spikes,
    sample: int,
    layer: int,
    steps: tuple[int, int],
    output: Output,
) -> None:
    """Take one layer, whose first stage is `layer`, through a block of steps."""
    memory = sample % len(state.v)
    counts, first_spikes = output.features[sample], output.first_spikes[sample]
    top, votes = output.top_neurons[sample], output.spike_counts[sample]
    tallies = output.tallies[sample]
    crowded = False
    for step in range(*steps):
        events = slice(inputs.starts[sample, step], inputs.starts[sample, step + 1])
        turn = step - steps[0]
        masks, fired, operations = state.fired[turn], state.firing[turn], 0
        for number in range(layer, layer + program.stages[layer].parts):
            stage = program.stages[number]
            spikes, values = inputs.lines[events], inputs.values[:0]
            if stage.kind in (POOLED, ANY_SPIKE):
                operations += pool(program, state, stage, masks[:fired])
            elif stage.kind != COPIED:
                if number:
                    spikes = state.spikes[: list_spikes(state, masks[:fired])]
                elif stage.graded:
                    values = inputs.values[events]
                if stage.crowd and turn % SHARED == 0:
                    crowded = len(spikes) >= stage.crowd and step + SHARED <= steps[1]
                shared, rounds = crowded and stage.crowd > 0, 1
                if shared:
                    operations += len(spikes) * program.fanout[stage.sources, 3]
                    rounds = 0 if turn % SHARED else 2**SHARED - 1
                    if rounds and number:
                        note_fired(state, turn)
                    elif rounds:
                        note_inputs(state, inputs.lines, inputs.starts[sample][step:])
                for pattern in range(1, 1 + rounds):  # One call, or compiling takes far longer.
                    if shared:
                        spikes = state.spikes[: list_pattern(state, stage, pattern)]
                    done = deliver(program, state, stage, memory, spikes, values)
                    if shared:
                        spread(state, stage, pattern)
                    else:
                        operations += done
                if shared:
                    recall(state, stage, turn % SHARED)
            if stage.last:
                for slot in spikes:
                    neuron = at(program.neurons[at(slot)])
                    counts[neuron] += 1
                    if len(first_spikes):
                        first_spikes[neuron] = min(first_spikes[neuron], step)
            if stage.holds:
                hold(state, stage, memory)
                continue
            if stage.routed:
                route(program, state, stage, memory, turn)
            if len(output.peaks):
                measure(program, state, stage, memory, output.peaks[number])
            fired = state.firing[turn] = fire(program, state, stage, memory, masks)
            if len(tallies):
                tally(masks[:fired], tallies)
            if stage.twin:
                for label in range(votes.shape[1] if step else 0):
                    votes[step, label] = votes[step - 1, label]
                count_votes(readout, masks[:fired], stage.start, votes[step])
        output.operations[sample, step] += operations
        stage = program.stages[layer]
        if stage.last:
            earlier = top[step - 1] if step else top[0][:0]
            v = state.v[memory][stage.start + stage.twin :]
            summarise(readout, v, output.potentials[sample, step], top[step], earlier)

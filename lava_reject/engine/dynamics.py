"""One step of one layer, in Loihi's integer arithmetic. It is written here and nowhere else."""

from typing import Any, NamedTuple

import numpy as np

from lava_reject.arrays import Array
from lava_reject.engine.program import Program
from lava_reject.jit import inner
from lava_reject.simd import LANES, aligned_zeros, bits, load, lowest_bit, store, where, widen

_LIMIT = 2**23
_GROUP = 128  # This many weights still sum within 16 bits.
at = np.uint64  # An index that Numba need not test for being negative.


class State(NamedTuple):
    """The memory of some samples in flight, one row each, and scratch space that they share."""

    u: Array
    v: Array
    spent: Array  # For each vector of slots, a bit for each fire-once neuron that has fired.
    summed: Array  # This step's input to each slot.
    touched: Array  # For each vector of slots, whether it has input.
    spikes: Array  # The slots that fired in the last layer stepped.
    rows: Array

    @classmethod
    def at_rest(cls, program: Program, samples: int) -> "State":
        slots = len(program.bias)
        has_current = program.layers["restless"].any()
        return cls(
            u=aligned_zeros((samples, slots if has_current else 0), np.int32),
            v=aligned_zeros((samples, slots), np.int32),
            spent=np.zeros((samples, slots // LANES), np.uint32),
            summed=aligned_zeros(slots, np.int32),
            touched=aligned_zeros(slots // LANES, np.int8),
            spikes=np.zeros(slots, np.int32),
            rows=np.zeros(_GROUP, np.int64),
        )


@inner
def deliver(program: Program, state: State, layer: Any, spikes: Array, values: Array) -> None:
    """Add the weights of `spikes` (source slots) to the layer's summed input."""
    if layer.sparse:
        _deliver_sparse(program, state, layer.graded, spikes, values)
        return
    fanout, runs, weights, rows = program.fanout, program.runs, program.weights, state.rows
    event = 0
    while event < len(spikes):
        # Spikes from one site reach the same slots, so their weights are summed in registers.
        first, end = fanout[at(spikes[event]), 0], fanout[at(spikes[event]), 1]
        row = fanout[at(spikes[event]), 2]
        value = values[event] if layer.graded else 1
        event += 1
        others = 0
        while event < len(spikes) and others < _GROUP - 1 and not layer.graded:
            source = at(spikes[at(event)])
            if fanout[source, 0] != first or fanout[source, 1] != end:
                break
            rows[at(others)] = fanout[source, 2]
            others += 1
            event += 1
        for run in range(at(first), at(end)):
            slot, offset = runs[run, 0], runs[run, 1]
            stop = slot + runs[run, 2]
            while slot < stop:
                total = load(weights, row + offset)
                for other in range(others):
                    total = total + load(weights, rows[other] + offset)
                wide = widen(total)
                if value != 1:
                    wide = wide * value
                store(state.summed, slot, load(state.summed, slot) + wide)
                state.touched[at(slot) // at(LANES)] = 1
                slot += LANES
                offset += LANES


@inner
def _deliver_sparse(
    program: Program, state: State, graded: int, spikes: Array, values: Array
) -> None:
    for event in range(len(spikes)):
        source = at(spikes[event])
        value = values[event] if graded else 1
        for run in range(at(program.fanout[source, 0]), at(program.fanout[source, 1])):
            slot = at(program.runs[run, 0])
            state.summed[slot] += program.runs[run, 1] * value
            state.touched[slot // at(LANES)] = 1


@inner
def count_synapses(program: Program, spikes: Array) -> int:
    """The synaptic operations that `spikes` cost."""
    total = 0
    for source in spikes:
        total += program.fanout[at(source), 3]
    return total


@inner
def _decay(x: Any, keep: int) -> Any:
    """x * keep / 4096, rounded toward zero, without leaving 32 bits."""
    low = (x & 4095) * keep
    return (x >> 12) * keep + (where(x < 0, low + 4095, low) >> 12)


@inner
def fire(program: Program, state: State, layer: Any, sample: int) -> int:
    """Step the layer's neurons, list those that spike in `state.spikes`, and count them.

    Neurons with no leak and no bias change only when input arrives, so the rest are skipped.
    """
    us, vs, spent = state.u[sample], state.v[sample], state.spent[sample]
    left, right, threshold = layer.left, layer.right, layer.threshold
    restless, fire_once, keep_u, keep_v = (
        layer.restless,
        layer.fire_once,
        layer.keep_u,
        layer.keep_v,
    )
    end = layer.stop // LANES
    count = 0
    for first in range(layer.start // LANES, end, LANES):
        due = bits(load(state.touched, first) > 0)
        store(state.touched, first, 0)
        if restless:
            due = (1 << min(LANES, end - first)) - 1
        while due:
            vector = first + lowest_bit(due)
            due &= due - 1
            slot = vector * LANES
            u = ((load(state.summed, slot) << left) >> right) << 6
            store(state.summed, slot, 0)
            v = load(vs, slot)
            if restless:
                u = u + _decay(load(us, slot), keep_u)
                v = _decay(v, keep_v) + load(program.bias, slot)
            u = where(u > _LIMIT, u - 2 * _LIMIT, where(u < 1 - _LIMIT, u + 2 * _LIMIT, u))
            if restless:
                store(us, slot, u)
            v = v + u
            v = where(v > _LIMIT - 1, _LIMIT - 1, v)
            v = where(v < 1 - _LIMIT, 1 - _LIMIT, v)
            above = v > threshold
            store(vs, slot, where(above, 0, v))
            fired = bits(above)
            if fire_once:
                fired &= ~np.int64(spent[at(vector)])
                spent[at(vector)] |= fired
            while fired:
                state.spikes[at(count)] = slot + lowest_bit(fired)
                fired &= fired - 1
                count += 1
    return count


@inner
def reset(state: State, sample: int) -> None:
    """Put a sample's neurons at rest."""
    state.u[sample][:] = 0
    state.v[sample][:] = 0
    state.spent[sample][:] = 0

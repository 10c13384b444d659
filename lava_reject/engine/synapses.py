"""Delivers one step's spikes to a layer. Each function returns its synaptic operations."""

from typing import Any

import numpy as np

from lava_reject.arrays import Array
from lava_reject.engine.program import Program
from lava_reject.engine.state import GROUP, State, at
from lava_reject.jit import inner
from lava_reject.simd import LANES, add_saturating, bits, count_bits, load, store, widen


@inner
def deliver(
    program: Program, state: State, layer: Any, sample: int, spikes: Array, values: Array
) -> int:
    """Add the weights of `spikes`, which are source slots."""
    if layer.sparse:
        return _deliver_sparse(program, state, layer.graded, spikes, values)
    fanout, runs, weights, rows = program.fanout, program.runs, program.weights, state.rows
    graded, offset, vth = layer.graded, layer.offset, layer.vth
    sink = (state, state.risen[sample], layer.rising, vth)
    event = operations = 0
    while event < len(spikes):
        # Spikes from one site reach the same slots, so their weights are summed in registers.
        source = at(spikes[at(event)])
        first, end, row = fanout[source, 0], fanout[source, 1], fanout[source, 2]
        value = values[at(event)] if graded else 1
        event += 1
        others = 0
        while event < len(spikes) and others < GROUP - 1 and not graded:
            other = at(spikes[at(event)])
            if fanout[other, 0] != first or fanout[other, 1] != end:
                break
            rows[at(others)] = fanout[other, 2]
            others += 1
            event += 1
        operations += (others + 1) * fanout[source, 3]
        base = (others + 1) * offset
        if layer.rising and not others:  # The commonest case, kept free of other branches.
            for run in range(at(first), at(end)):
                slot, column = np.int64(runs[run, 0]), np.int64(row + runs[run, 1])
                stop = slot + runs[run, 2]
                while slot < stop:
                    _add((state, sink[1], 1, vth), slot, widen(load(weights, column)) + base, 1)
                    slot, column = slot + LANES, column + LANES
            continue
        for run in range(at(first), at(end)):
            slot, column = np.int64(runs[run, 0]), np.int64(runs[run, 1])
            stop = slot + runs[run, 2]
            while others and slot + 4 * LANES <= stop:
                a, b, c, d = _four(weights, row + column)
                for number in range(others):
                    e, f, g, h = _four(weights, rows[number] + column)
                    a, b, c, d = a + e, b + f, c + g, d + h
                _add(sink, slot, a + base, 1)
                _add(sink, slot + LANES, b + base, 1)
                _add(sink, slot + 2 * LANES, c + base, 1)
                _add(sink, slot + 3 * LANES, d + base, 1)
                slot, column = slot + 4 * LANES, column + 4 * LANES
            while slot < stop:
                a = widen(load(weights, row + column)) + base
                for number in range(others):
                    a = a + widen(load(weights, rows[number] + column))
                _add(sink, slot, a, value)
                slot, column = slot + LANES, column + LANES
    return operations


@inner
def _four(weights: Array, start: int) -> Any:
    return (
        widen(load(weights, start)),
        widen(load(weights, start + LANES)),
        widen(load(weights, start + 2 * LANES)),
        widen(load(weights, start + 3 * LANES)),
    )


@inner
def _add(sink: Any, slot: Any, total: Any, value: int) -> None:
    state, risen, rising, vth = sink
    vector = at(slot) // at(LANES)
    if rising:
        total = add_saturating(load(risen, slot), total)
        store(risen, slot, total)
        state.crossed[vector] = bits(total > vth)
    else:
        wide = widen(total)
        if value != 1:
            wide = wide * value
        store(state.summed, slot, load(state.summed, slot) + wide)
        state.touched[vector] = 1


@inner
def _deliver_sparse(
    program: Program, state: State, graded: int, spikes: Array, values: Array
) -> int:
    operations = 0
    for event in range(len(spikes)):
        source = at(spikes[event])
        value = values[event] if graded else 1
        operations += program.fanout[source, 3]
        for run in range(at(program.fanout[source, 0]), at(program.fanout[source, 1])):
            slot = at(program.runs[run, 0])
            state.summed[slot] += program.runs[run, 1] * value
            state.touched[slot // at(LANES)] = 1
    return operations


@inner
def pass_first(program: Program, state: State, fired: int) -> int:
    """Max pooling. It keeps channels in their lanes, so whole masks go where lane 0 goes."""
    operations = 0
    for number in range(fired):
        source, mask = at(state.fired[number, 0] * LANES), state.fired[number, 1]
        operations += count_bits(mask) * program.fanout[source, 3]
        for run in range(at(program.fanout[source, 0]), at(program.fanout[source, 1])):
            state.crossed[at(program.runs[run, 0]) // at(LANES)] |= mask
    return operations

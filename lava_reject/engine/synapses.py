"""Delivers one step's spikes to a stage. Each function returns its synaptic operations."""

from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.program import ANY_SPIKE, SPARSE, Program
from lava_reject.engine.state import GROUP, State, at
from lava_reject.runtime.jit import inner
from lava_reject.runtime.simd import (
    LANES,
    add_saturating,
    as_mask,
    bits,
    count_bits,
    load,
    load_short,
    store,
    where,
    widen,
)

# Rows longer than this are summed a few at a time: the processor can prefetch only so many.
_WIDE, _STREAMS = 256, 16


@inner
def deliver(
    program: Program, state: State, stage: Any, sample: int, spikes: Array, values: Array
) -> int:
    """Add the weights of `spikes`, which are source slots, times their `values` if any."""
    if stage.kind == SPARSE:
        return _deliver_sparse(program, state, spikes, values)
    fanout, runs, weights, rows = program.fanout, program.runs, program.weights, state.rows
    graded, offset, vth, moved = len(values) > 0, stage.offset, stage.vth, stage.moved
    sink = (state, state.weight_sums[sample], stage.rising, stage.short, vth)
    event = operations = 0
    while event < len(spikes):
        # Spikes from one site reach the same slots, so their weights are summed in registers.
        source, head = at(spikes[at(event)] + moved), event
        first, end, row = fanout[source, 0], fanout[source, 1], fanout[source, 2]
        event, limit = event + 1, min(event + GROUP, len(spikes))
        if stage.dense:  # There is only one site.
            if stage.stop - stage.start > _WIDE:
                limit = min(limit, head + _STREAMS)
            for number in range(at(event), at(limit)):
                rows[number - at(event)] = fanout[at(spikes[number] + moved), 2]
            event = limit
        while event < limit:
            other = at(spikes[at(event)] + moved)
            if fanout[other, 0] != first or fanout[other, 1] != end:
                break
            rows[at(event - head - 1)] = fanout[other, 2]
            event += 1
        others = event - head - 1
        operations += (others + 1) * fanout[source, 3]
        base = (others + 1) * offset
        if graded and not _all_one(values[head:event]):
            _deliver_graded(program, state, source, offset, values[head:event])
            continue
        if stage.rising and not others:  # The commonest case, kept free of other branches.
            for run in range(at(first), at(end)):
                slot, column = np.int64(runs[run, 0]), np.int64(row + runs[run, 1])
                stop = slot + runs[run, 2]
                while slot < stop:
                    _add((state, sink[1], 1, 0, vth), slot, load_short(weights, column) + base)
                    slot, column = slot + LANES, column + LANES
            continue
        for run in range(at(first), at(end)):
            slot, column = np.int64(runs[run, 0]), np.int64(runs[run, 1])
            stop = slot + runs[run, 2]
            while slot + 2 * LANES < stop:  # Four vectors at a time, or the last three.
                last = min(3 * LANES, stop - slot - LANES)
                a, b, c, d = _four(weights, row + column, last)
                for number in range(others):
                    e, f, g, h = _four(weights, rows[number] + column, last)
                    a, b, c, d = a + e, b + f, c + g, d + h
                _add(sink, slot, a + base)
                _add(sink, slot + LANES, b + base)
                _add(sink, slot + 2 * LANES, c + base)
                if last == 3 * LANES:
                    _add(sink, slot + last, d + base)
                slot, column = slot + 4 * LANES, column + 4 * LANES
            if slot < stop:
                last = stop - slot - LANES
                a, b = load_short(weights, row + column), load_short(weights, row + column + last)
                for number in range(others):
                    a = a + load_short(weights, rows[number] + column)
                    b = b + load_short(weights, rows[number] + column + last)
                _add(sink, slot, a + base)
                if last:
                    _add(sink, slot + last, b + base)
    return operations


@inner
def _four(weights: Array, start: int, last: int) -> Any:
    return (
        load_short(weights, start),
        load_short(weights, start + LANES),
        load_short(weights, start + 2 * LANES),
        load_short(weights, start + last),
    )


@inner
def _add(sink: Any, slot: Any, total: Any) -> None:
    state, weight_sums, rising, short, vth = sink
    if rising:
        total = add_saturating(load(weight_sums, slot), total)
        store(weight_sums, slot, total)
        state.crossed[at(slot) // at(LANES)] = bits(total > vth)
    elif short:
        store(state.short, slot, load(state.short, slot) + total)
        state.touched[at(slot) // at(LANES)] = 1
    else:
        _accumulate(state, slot, widen(total))


@inner
def _accumulate(state: State, slot: Any, total: Any) -> None:
    store(state.summed, slot, load(state.summed, slot) + total)
    state.touched[at(slot) // at(LANES)] = 1


@inner
def _all_one(values: Array) -> bool:
    others = 0
    for value in values:
        others |= value ^ 1
    return others == 0


@inner
def _deliver_graded(
    program: Program, state: State, source: Any, offset: int, values: Array
) -> None:
    """One group of spikes. `source` is the first, and `state.rows` has the others' weights."""
    fanout, runs, weights = program.fanout, program.runs, program.weights
    for run in range(at(fanout[source, 0]), at(fanout[source, 1])):
        slot, column = np.int64(runs[run, 0]), np.int64(runs[run, 1])
        stop = slot + runs[run, 2]
        while slot < stop:
            total = widen(load_short(weights, fanout[source, 2] + column) + offset) * values[0]
            for number in range(len(values) - 1):
                row = load_short(weights, state.rows[number] + column) + offset
                total = total + widen(row) * values[number + 1]
            _accumulate(state, slot, total)
            slot, column = slot + LANES, column + LANES


@inner
def _deliver_sparse(program: Program, state: State, spikes: Array, values: Array) -> int:
    operations = 0
    for event in range(len(spikes)):
        source = at(spikes[event])
        value = values[event] if len(values) else 1
        operations += program.fanout[source, 3]
        for run in range(at(program.fanout[source, 0]), at(program.fanout[source, 1])):
            slot = at(program.runs[run, 0])
            state.summed[slot] += program.runs[run, 1] * value
            state.touched[slot // at(LANES)] = 1
    return operations


@inner
def pool(program: Program, state: State, stage: Any, fired: Array) -> int:
    """Pooling keeps channels in their lanes, so whole masks go where lane 0 goes."""
    operations = 0
    for number in range(len(fired)):
        source, mask = at(fired[number, 0] * LANES), fired[number, 1]
        operations += count_bits(mask) * program.fanout[source, 3]
        for run in range(at(program.fanout[source, 0]), at(program.fanout[source, 1])):
            slot, weight = program.runs[run, 0], program.runs[run, 1]
            if stage.kind == ANY_SPIKE:
                state.crossed[at(slot) // at(LANES)] |= mask
            else:
                summed = load(state.summed, slot)
                store(state.summed, slot, where(as_mask(mask), summed + weight, summed))
                state.touched[at(slot) // at(LANES)] = 1
    return operations

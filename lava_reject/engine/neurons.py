"""One step of a layer's neurons, in Loihi's integer arithmetic. It is written only here."""

from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.program import ANY_SPIKE, Program
from lava_reject.engine.state import State, at
from lava_reject.runtime.jit import inner
from lava_reject.runtime.simd import (
    LANES,
    append,
    as_mask,
    bits,
    counting,
    load,
    lowest_bit,
    store,
    where,
    widen,
)

_LIMIT = 2**23


@inner
def fire(program: Program, state: State, stage: Any, sample: int, fired: Array) -> int:
    """Step the neurons, fill `fired`, and count its entries.

    Neurons with no leak and no bias change only when input arrives, so the rest are skipped.
    One that subtracts may still be above threshold from the step before, and is never skipped.
    """
    has_fired, end = state.has_fired[sample], stage.stop // LANES
    has_masks, fire_once = stage.rising or stage.kind == ANY_SPIKE, stage.fire_once
    count = 0
    for first in range(stage.start // LANES, end, LANES):
        if has_masks:
            due = bits(load(state.crossed, first) & (load(has_fired, first) ^ -1) != 0)
        else:
            due = bits(load(state.touched, first) != 0)
            store(state.touched, first, 0)
            if stage.every_step:
                due = (1 << min(LANES, end - first)) - 1
        while due:
            vector = first + lowest_bit(due)
            due &= due - 1
            if has_masks:
                mask: Any = np.int64(state.crossed[at(vector)])
            else:
                mask = _integrate(program, state, stage, sample, vector * LANES)
            if fire_once:
                mask &= ~np.int64(has_fired[at(vector)])
                has_fired[at(vector)] |= mask
            fired[at(count), 0], fired[at(count), 1] = vector, mask
            count += mask != 0
        if has_masks:
            store(state.crossed, first, 0)
    return count


@inner
def _integrate(program: Program, state: State, stage: Any, sample: int, slot: int) -> int:
    """Step one vector of neurons, and return the mask of those above threshold."""
    _, u, v = _levels(program, state, stage, sample, slot)
    if stage.short:
        store(state.short, slot, 0)
    else:
        store(state.summed, slot, 0)
    if stage.has_dynamics:
        store(state.u[at(sample)], slot, u)
    v = where(v > _LIMIT - 1, _LIMIT - 1, v)
    v = where(v < 1 - _LIMIT, 1 - _LIMIT, v)
    above = v > 64 * stage.vth
    if stage.subtracts:
        store(state.v[at(sample)], slot, where(above, v - 64 * stage.vth, v))
    else:
        store(state.v[at(sample)], slot, where(above, 0, v))
    return bits(above)


@inner
def _levels(program: Program, state: State, stage: Any, sample: int, slot: int) -> Any:
    """One vector's next u, before and after it wraps, and its next v before it saturates."""
    left, right = (0, 0) if stage.routed else (stage.left, stage.right)
    u = widen(load(state.short, slot)) if stage.short else load(state.summed, slot)
    u = ((u << left) >> right) << 6
    v = load(state.v[at(sample)], slot)
    if stage.has_dynamics:
        keep = load(program.keep, slot) if stage.varied else (v & 0) + stage.keep
        u = u + _decay(load(state.u[at(sample)], slot), keep & 0xFFFF)
        v = _decay(v, keep >> 16) + load(program.bias, slot)
    wrapped = where(u > _LIMIT, u - 2 * _LIMIT, where(u < 1 - _LIMIT, u + 2 * _LIMIT, u))
    return u, wrapped, v + wrapped


@inner
def measure(program: Program, state: State, stage: Any, sample: int, peaks: Array) -> None:
    """Before `fire`, raise three vectors of `peaks` to the coming sizes of u, v and -v."""
    for slot in range(stage.start, stage.stop, LANES):
        u, _, v = _levels(program, state, stage, sample, slot)
        for place, level in ((0, u), (0, u * -1), (LANES, v), (2 * LANES, v * -1)):
            store(peaks, place, where(level > load(peaks, place), level, load(peaks, place)))


@inner
def _decay(x: Any, keep: Any) -> Any:
    """x * keep / 4096, rounded toward zero, without leaving 32 bits."""
    low = (x & 4095) * keep
    return (x >> 12) * keep + (where(x < 0, low + 4095, low) >> 12)


@inner
def list_spikes(state: State, fired: Array) -> int:
    """Turn `fired` into `state.spikes`, and count those."""
    count = 0
    for number in range(len(fired)):
        first, mask = fired[number, 0] * LANES, fired[number, 1]
        count = append(state.spikes, count, counting() + first, mask)
    return count


@inner
def tally(fired: Array, counts: Array) -> None:
    """Add the spikes in `fired` to the `counts` of their slots."""
    for number in range(len(fired)):
        first, mask = fired[number, 0] * LANES, as_mask(fired[number, 1])
        store(counts, first, where(mask, load(counts, first) + 1, load(counts, first)))


@inner
def reset(program: Program, state: State, sample: int) -> None:
    """Put a sample's neurons at rest."""
    us, vs, weight_sums = state.u[sample], state.v[sample], state.weight_sums[sample]
    state.has_fired[sample][:] = 0
    state.ring[sample][:] = 0
    state.clock[sample] = 0
    for stage in program.stages:
        for slot in range(
            stage.start, stage.start if stage.kind == ANY_SPIKE else stage.stop, LANES
        ):
            if stage.rising:
                store(weight_sums, slot, 0)
                continue
            store(vs, slot, 0)
            if stage.has_dynamics:
                store(us, slot, 0)

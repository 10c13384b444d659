"""Summing a dense layer's weights once for several steps, where many of its inputs spike.

In four steps, an input spikes in one of 15 *patterns*. The weights of all inputs with one pattern
are summed once, and the sum goes to each step of the pattern. If half of the inputs spike in a
step, that reads fewer than half as many weights.
"""

from typing import Any

from lava_reject.arguments.arrays import Array
from lava_reject.engine.state import SHARED, State, at
from lava_reject.runtime.jit import inner
from lava_reject.runtime.simd import LANES, append, as_mask, bits, counting, load, store, where


@inner
def note_inputs(state: State, lines: Array, starts: Array) -> None:
    """Set the patterns of input lines, whose spikes begin at `starts` in each step."""
    for turn in range(SHARED):
        for line in lines[starts[turn] : starts[turn + 1]]:
            state.patterns[at(line)] |= 1 << turn


@inner
def note_fired(state: State, first_turn: int) -> None:
    """Set the patterns of the layer that fired last."""
    for turn in range(SHARED):
        fired = state.fired[first_turn + turn]
        for number in range(state.firing[first_turn + turn]):
            slot, mask = fired[number, 0] * LANES, as_mask(fired[number, 1])
            before = load(state.patterns, slot)
            store(state.patterns, slot, where(mask, before + (1 << turn), before))


@inner
def list_pattern(state: State, stage: Any, pattern: int) -> int:
    """Fill `state.spikes` with a pattern's sources, and count them. The last clears them all."""
    count = 0
    for first in range(stage.sources, stage.start, LANES):
        mask = bits(load(state.patterns, first) != pattern) ^ (2**LANES - 1)
        count = append(state.spikes, count, counting() + first, mask)
        if pattern == 2**SHARED - 1:
            store(state.patterns, first, 0)
    return count


@inner
def spread(state: State, stage: Any, pattern: int) -> None:
    """Move `state.summed` to each step of a pattern."""
    for slot in range(stage.start, stage.stop, LANES):
        total = load(state.summed, slot)
        store(state.summed, slot, 0)
        for turn in range(SHARED):
            if pattern >> turn & 1:
                place = SHARED * (slot - stage.start) + turn * LANES
                store(state.shared_sums, place, load(state.shared_sums, place) + total)


@inner
def recall(state: State, stage: Any, turn: int) -> None:
    """Move one step's sum back to `state.summed`."""
    for slot in range(stage.start, stage.stop, LANES):
        place = SHARED * (slot - stage.start) + turn * LANES
        store(state.summed, slot, load(state.shared_sums, place))
        store(state.shared_sums, place, 0)
        state.touched[at(slot) // at(LANES)] = 1

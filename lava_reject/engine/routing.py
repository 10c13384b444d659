"""What can happen to summed input on its way to the neurons: delays, echoes and twins."""

from typing import Any

from lava_reject.engine.program import Program
from lava_reject.engine.state import State, at
from lava_reject.runtime.jit import inner
from lava_reject.runtime.simd import LANES, load, store


@inner
def route(program: Program, state: State, stage: Any, sample: int, turn: int) -> None:
    """Leave in `state.summed` what the neurons get in this step, already shifted."""
    summed, held, size = state.summed, state.v[sample], stage.stop - stage.start
    for slot in range(stage.start, stage.stop, LANES):
        store(summed, slot, (load(summed, slot) << stage.left) >> stage.right)
    if stage.depth:
        ring, now = state.ring[sample][stage.ring :], (state.clock[sample] + turn) % stage.depth
        for place in range(size):
            own = at(stage.start + place)
            due = now + program.delays[own]
            ring[at((due - stage.depth * (due >= stage.depth)) * size + place)] += summed[own]
        for place in range(0, size, LANES):
            store(summed, stage.start + place, load(ring, now * size + place))
            store(ring, now * size + place, 0)
    for slot in range(stage.start, stage.stop, LANES):
        state.touched[slot // LANES] = 1
        if stage.twin:
            store(summed, slot + stage.twin, load(summed, slot))
            state.touched[(slot + stage.twin) // LANES] = 1
        if stage.echo:
            store(summed, slot, load(summed, slot) + load(held, slot + stage.echo))


@inner
def hold(state: State, stage: Any, sample: int) -> None:
    """Keep an echo's sum for the next step."""
    for slot in range(stage.start, stage.stop, LANES):
        store(state.v[sample], slot, (load(state.summed, slot) << stage.left) >> stage.right)
        store(state.summed, slot, 0)

"""The engine's memory."""

from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.program import Program
from lava_reject.runtime.simd import LANES, aligned_zeros

GROUP = 128  # This many weights still sum within 16 bits.
BLOCK = 32  # A layer takes this many steps in a row, while its weights and state are in the cache.
SHARED = 4  # See `sharing`.
at = np.uint64  # An index that Numba need not test for being negative.


class State(NamedTuple):
    """A row for each sample in flight, and scratch space that they share.

    A *mask* has one bit for each slot of a vector.
    """

    u: Array  # Each neuron's current, if any layer has dynamics.
    v: Array  # Each neuron's potential. In an echo, the input for the next step.
    weight_sums: Array  # In rising layers, the sum of all weights so far, in place of u and v.
    has_fired: Array  # Masks of the fire-once neurons that have fired.
    ring: Array  # Delayed input, for each step to come.
    clock: Array  # The steps taken.

    summed: Array  # This step's input to each slot.
    short: Array  # The same, for stages where 16 bits will do.
    touched: Array  # For each vector, whether it has input.
    crossed: Array  # Masks of neurons above threshold, in rising and max-pooling layers.
    fired: Array  # For each step of a block: the vectors and masks that fired in the last layer,
    firing: Array  # and how many those are.
    spikes: Array  # One step's, as slots.
    rows: Array  # The weight rows of one group of spikes.
    patterns: Array  # For each slot, the shared steps in which it spikes.
    shared_sums: Array  # The summed input for each of those steps.

    @classmethod
    def at_rest(cls, program: Program, samples: int) -> "State":
        slots, stages = len(program.bias), program.stages
        sizes = stages["stop"] - stages["start"]
        delayed = int((stages["depth"] * sizes).sum())
        return cls(
            u=aligned_zeros((samples, slots * bool(stages["has_dynamics"].any())), np.int32),
            v=aligned_zeros((samples, slots), np.int32),
            weight_sums=aligned_zeros((samples, slots * bool(stages["rising"].any())), np.int16),
            has_fired=aligned_zeros((samples, slots // LANES), np.uint32),
            ring=aligned_zeros((samples, delayed), np.int32),
            clock=np.zeros(samples, np.int64),
            summed=aligned_zeros(slots, np.int32),
            short=aligned_zeros(slots, np.int16),
            touched=aligned_zeros(slots // LANES, np.int8),
            crossed=aligned_zeros(slots // LANES, np.uint32),
            fired=np.zeros((BLOCK, slots // LANES + 1, 2), np.int64),
            firing=np.zeros(BLOCK, np.int64),
            spikes=np.zeros(slots + LANES, np.int32),
            rows=np.zeros(GROUP, np.int64),
            patterns=aligned_zeros(slots, np.int8),
            shared_sums=aligned_zeros(
                SHARED * int((sizes * (stages["crowd"] > 0)).max()), np.int32
            ),
        )

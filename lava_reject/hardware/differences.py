"""Where a target's run first departs from the engine's."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.simulator import Simulator, Stepper

POTENTIAL, SPIKE, PROBED = "potential", "spike", "probed potential"
# For a layer, from 1, and one of the three above: (samples, steps, neurons).
Observations = Mapping[tuple[int, str], Array]


@dataclass(frozen=True)
class Difference:
    """`layer` counts from 1, and `step` from 0."""

    layer: int
    step: int
    sample: int
    message: str


def expected(simulator: Simulator, inputs: Array) -> Observations:
    """All that the engine can show."""
    stepper, seen = Stepper(simulator, tallied=True), defaultdict(list)
    for frames in simulator.network.frames(inputs):
        for step, frame in enumerate(frames):
            probed, _ = stepper.step(frame, first=step == 0)
            layers = zip(stepper.spikes(), stepper.state()[1], strict=True)
            for number, (spikes, v) in enumerate(layers, 1):
                seen[number, SPIKE].append(spikes.flatten())
                seen[number, POTENTIAL].append(v.flatten())
            seen[number, PROBED].append(probed)
    return {key: np.reshape(part, (len(inputs), len(frames), -1)) for key, part in seen.items()}


def first_difference(found: Observations, wanted: Observations) -> Difference | None:
    """The lowest layer that differs is the cause. The last sample must repeat the first."""
    differences = []
    for (layer, what), theirs in found.items():
        ours = wanted[layer, what]
        if what == POTENTIAL:  # At a spike a chip reports 128, where the CPU reports 0.
            theirs = np.where((found[layer, SPIKE] != 0) & (theirs == 128), 0, theirs)
        if (differing := theirs != ours).any():
            sample, step, neuron = map(int, np.unravel_index(differing.argmax(), ours.shape))
            message = (
                f"Layer {layer} first differs at step {step} of sample {sample}, in "
                f"{differing[sample, step].sum():,} of {ours.shape[2]:,} {what}s: neuron {neuron} "
                f"gives {theirs[sample, step, neuron]}, and fast {ours[sample, step, neuron]}. "
            )
            differences.append(
                Difference(layer, step, sample, message + _likely_cause(theirs, ours))
            )
    return min(differences, key=lambda one: (one.layer, one.sample, one.step), default=None)


def _likely_cause(theirs: Array, ours: Array) -> str:
    for lag in (1, 2):
        for word, first, second in (("late", theirs, ours), ("early", ours, theirs)):
            if second[0, :-lag].any() and np.array_equal(first[0, lag:], second[0, :-lag]):
                steps = "one step" if lag == 1 else "two steps"
                return f"It is the same but {steps} {word}: an adapter or reader has another delay."
    if np.array_equal(theirs[0], ours[0]) and not np.array_equal(theirs[-1], theirs[0]):
        return (
            "The first sample is right at first and wrong when repeated: state leaks past a reset."
        )
    return "Its weights, its neurons or the step of its reset are not the same there."

"""Neurons that subtract their threshold, which Lava's stock neuron cannot, and what that costs."""

from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.network import Network

_MOST_ROWS = 2000


def check_reset(network: Network, inputs: Array | None = None, labels: Array | None = None) -> None:
    """Refuse a network that subtracts, with the cost of a reset to zero on prepared `inputs`."""
    numbers = [str(n) for n, layer in enumerate(network.layers, 1) if layer.neuron.subtracts]
    if not numbers:
        return
    which = (
        f"Layers {', '.join(numbers)} subtract" if numbers[1:] else f"Layer {numbers[0]} subtracts"
    )
    cost = (
        "Run check with --data to measure what a reset to zero costs."
        if inputs is None
        else _cost(network, inputs, labels)
    )
    raise InputError(
        f"{which} the threshold at a spike, and Lava's stock neuron can only reset to zero. {cost} "
        "Pass --reset zero for that network, or use the target fast or lava-cpu."
    )


def _cost(network: Network, inputs: Array, labels: Array | None) -> str:
    """Measured on evenly spaced rows, since a data set may be sorted by class."""
    rows = np.linspace(0, len(inputs) - 1, min(len(inputs), _MOST_ROWS)).astype(int)
    layers = [replace(one, neuron=replace(one.neuron, subtracts=False)) for one in network.layers]
    own, zeroed = (
        np.concatenate([traces.predicted for traces in Simulator(one).stream(inputs[rows])])
        for one in (network, replace(network, layers=tuple(layers)))
    )
    effect = f"changes {(own != zeroed).mean():.1%} of the answers"
    if labels is not None:
        before, after = ((given == labels[rows]).mean() for given in (own, zeroed))
        effect = f"takes accuracy from {before:.1%} to {after:.1%}, and {effect}"
    return f"On {len(rows):,} samples, a reset to zero {effect}."

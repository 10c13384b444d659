"""A network as it goes on the chip, and the timing that keeps its samples apart."""

from dataclasses import replace

import numpy as np

from lava_reject.errors import InputError
from lava_reject.network import Conv, Network, Neuron
from lava_reject.network.neuron import MAX_THRESHOLD, NO_CURRENT


def within_ranges(neuron: Neuron) -> Neuron:
    """A neuron that is the same until it overflows, where its own parameters fit no chip."""
    if neuron.vth < MAX_THRESHOLD:
        return neuron
    if np.all(neuron.du == -1) and np.all(neuron.dv == 4096) and not np.any(neuron.bias_mant):
        neuron = replace(neuron, du=NO_CURRENT, dv=0)  # NetX sums in u what this sums in v.
    return replace(neuron, vth=MAX_THRESHOLD)


def takes_images(network: Network) -> bool:
    """Whether its first process is Lava's Conv, which has no delays. The others take flat input."""
    first = network.layers[0]
    return isinstance(first.synapse, Conv) and first.delays is None


def reset_interval(network: Network) -> int:
    """A power of two, as the chip requires. Fire-once and delayed layers need a blank step."""
    blank = any(layer.neuron.fire_once or layer.delays is not None for layer in network.layers)
    return 1 << (network.steps + blank - 1).bit_length()


def flushed_interval(network: Network) -> int:
    """How often a sample can start if only blank steps clear the synapses: some whole resets.

    A reset does not empty them, and a neuron takes its input even in the step of its reset.
    Raises where no number of blank steps is sure to do.
    """
    reset = reset_interval(network)

    def next_reset(step: int) -> int:
        return -(-step // reset) * reset

    needed = quiet = network.steps  # From step `quiet` on, the layers so far send nothing.
    biased = 0  # The last layer that its bias can keep spiking.
    for number, layer in enumerate(network.layers, 1):
        if np.max(layer.neuron.bias_mant) > 0 and layer.recurrent is not None:
            biased = number
        excites = layer.recurrent is not None and layer.recurrent.weights.max() > 0
        if excites or (biased and layer.remembers):
            cause = "can keep itself spiking" if excites else f"is fed by layer {biased}'s bias"
            raise InputError(
                f"Layer {number} holds spikes over a reset and {cause}, so state can leak into the "
                "next sample however many blank steps lie between. Retrain it without its "
                f"{'loop' if excites else 'delays, or that layer without a bias'}, or stay on "
                "loihi2-sim, which clears the synapses from the host."
            )
        quiet += 0 if layer.delays is None else int(layer.delays.max())
        if layer.delays is not None:
            needed = quiet
        if layer.neuron.lingers or layer.recurrent is not None:
            quiet = next_reset(quiet)
        if layer.recurrent is not None:
            needed = quiet + 1
        if np.max(layer.neuron.bias_mant) > 0:
            biased = number
    return next_reset(needed)

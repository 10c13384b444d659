"""Fire-once neurons on Loihi: a spike inhibits its own neuron for the rest of the sample."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError
from lava_reject.network.network import Network
from lava_reject.network.synapses import extremes

WRAP = 2**17  # An input of this size wraps the current u.
INHIBITION_EXP = 9
_MOST = 255


def inhibitions(network: Network, prepared: Array | None = None) -> dict[int, int]:
    """For each fire-once layer, the mantissa of its self-inhibition, at `INHIBITION_EXP`.

    It must outweigh all later input, yet not wrap u when it lands together with negative input.
    Raises where no weight does both, for `prepared` inputs (by default, one spike per line).
    """
    if not any(layer.neuron.fire_once for layer in network.layers):
        return {}
    single = prepared is not None and network.spikes_once and network.takes_as_images(prepared)
    total, signed = (1, False) if prepared is None or single else _most_input(network, prepared)
    found, lingering = {}, 0  # The last layer that can spike in a step without input.
    for number, layer in enumerate(network.layers):
        if layer.neuron.lingers or layer.remembers:
            lingering = number + 1
        if layer.neuron.fire_once:
            if lingering:
                raise InputError(
                    f"Layer {number + 1} cannot be made to fire only once on Lava's stock "
                    f"processes: layer {lingering}'s current, bias or memory can make it spike "
                    "between samples, and its inhibition would leak into the next. Use the "
                    "lava-cpu target."
                )
            gain, loss = extremes(layer.synapse, network.shapes[number])
            if signed:
                gain = loss = gain + loss
            mantissa = max(1, -(-(gain * total - layer.neuron.vth) // 2**INHIBITION_EXP))
            if mantissa > _MOST or (mantissa << INHIBITION_EXP) + loss * total >= WRAP:
                raise InputError(
                    f"Layer {number + 1} cannot be made to fire only once on Lava's stock "
                    f"processes: its input can reach +{gain * total:,} and -{loss * total:,}, "
                    f"more than an inhibition within {WRAP:,} can outweigh. Scale its weights and "
                    "threshold down, feed it single spikes, or use the lava-cpu target."
                )
            found[number] = mantissa
        total, signed = (1 if layer.neuron.fire_once else network.steps), False
    return found


def _most_input(network: Network, inputs: Array) -> tuple[int, bool]:
    """The most that one input line brings in a sample, and whether any input is negative."""
    total, signed = 1, False
    prepared = inputs if isinstance(inputs, LazyFrames) else network.prepare(inputs)
    for row in range(len(prepared)):
        _, lines, values = network.encode(prepared[row : row + 1])
        graded = network.graded and len(values) > 0
        total = max(total, int(np.bincount(lines, np.abs(values) if graded else None, 1).max()))
        signed |= graded and bool(values.min() < 0)
    return total, signed

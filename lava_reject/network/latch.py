"""Fire-once neurons on Loihi: a spike inhibits its own neuron for the rest of the sample."""

import numpy as np

from lava_reject.arrays import Array
from lava_reject.errors import InputError
from lava_reject.network.network import Network
from lava_reject.network.neuron import NO_CURRENT
from lava_reject.network.synapses import extremes

WRAP = 2**17  # An input of this size wraps the current u.
INHIBITION_EXP = 9
_MOST = 255


def inhibitions(network: Network, prepared: Array | None = None) -> dict[int, int]:
    """For each fire-once layer, the mantissa of its self-inhibition, at `INHIBITION_EXP`.

    It must outweigh all later input, yet not wrap u when it lands together with negative input.
    Raises where no weight does both, for `prepared` inputs (by default, one spike per line).
    """
    total, signed = 1, False  # The most that one input line brings in a sample.
    if prepared is not None and prepared.ndim > len(network.input_shape):
        sizes = (np.abs(one.astype(np.int32)) if network.graded else one != 0 for one in prepared)
        total = max(int(size.sum(axis=0).max()) for size in sizes)
        signed = network.graded and bool(prepared.min() < 0)
    found, lingering = {}, 0  # The last layer that can spike in a step without input.
    for number, layer in enumerate(network.layers):
        if layer.neuron.du != NO_CURRENT or np.max(layer.neuron.bias_mant) > 0:
            lingering = number + 1
        if layer.neuron.fire_once:
            if lingering:
                raise InputError(
                    f"Layer {number + 1} cannot be made to fire only once on Lava's stock "
                    f"processes: layer {lingering}'s current or bias can make it spike between "
                    "samples, and its inhibition would leak into the next. Use the lava-cpu target."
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

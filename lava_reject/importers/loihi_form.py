"""The nearest that Loihi's neuron comes to another framework's, before any rounding.

It spikes once a step at most, and at once resets to zero or subtracts its threshold.
"""

from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.importers.real import Firing, RealLayer

_SUBTRACTS = Firing(resets=False, subtracts=True)
_MOST_LOOPED = 2**12  # The most neurons that get a square matrix to feed themselves.
_LEAST_KEPT = 0.25  # A threshold rises at most fourfold, which costs its weights two bits.


def loihi_form(layer: RealLayer) -> tuple[RealLayer, str]:
    """That layer, and in words what it lacks of the original, if anything."""
    firing = layer.firing
    if firing is None:
        return layer, ""
    current, shape = layer.keep_u.any(), layer.synapse.shape
    can_loop = not current and len(shape) == 1 and shape[0] <= _MOST_LOOPED
    form, lacks = replace(layer, firing=_SUBTRACTS), ""
    if firing.resets:
        form = replace(layer, firing=Firing(), v_reset=np.zeros(1))
        if layer.v_reset.any() and can_loop:
            form = _looped(form, layer.keep_v * layer.v_reset)
        elif layer.v_reset.any():
            form = _recounted(form, np.minimum(layer.v_reset, 1 - _LEAST_KEPT))
            lacks = "starting from another potential than v_reset"
    elif firing.subtracts_late:
        # To take 1 after the leak is to take 1 / keep_v before it. Only the start then differs.
        taken = firing.subtracts + 1 / np.maximum(layer.keep_v, _LEAST_KEPT)
        form, lacks = _recounted(form, 1 - taken), "subtracting the threshold a step late"
    elif not firing.subtracts:
        if can_loop and (layer.synapse.bias.any() or layer.drift.any()):
            form = _looped(form, layer.keep_v)  # It gives back what the spike took.
        elif current or layer.drift.any() or layer.recurrent is not None:
            lacks = "spiking with no reset"
        else:  # The current, which no spike resets, stands in for the potential.
            form = replace(layer, firing=Firing(), keep_u=layer.keep_v, keep_v=layer.keep_u)
    others = {
        "spiking several times in a step": firing.several,
        "ignoring the input of the step after a spike": firing.refractory,
        "delaying its bias": layer.bias_delays.any() and layer.synapse.bias.any(),
    }
    return form, ", and ".join(filter(None, [lacks, *(name for name in others if others[name])]))


def _looped(layer: RealLayer, weights: Array) -> RealLayer:
    """Each neuron's spike adds its weight to its own potential in the next step."""
    loop = np.diag(weights)
    return replace(layer, recurrent=loop if layer.recurrent is None else layer.recurrent + loop)


def _recounted(layer: RealLayer, origin: Array) -> RealLayer:
    """With potentials that count from `origin`, and start there."""
    gain = 1 / (1 - origin)
    return replace(
        layer,
        synapse=layer.synapse.times(gain),
        drift=(layer.drift - (1 - layer.keep_v) * origin) * gain,
        recurrent=None if layer.recurrent is None else layer.recurrent * gain[:, None],
    )

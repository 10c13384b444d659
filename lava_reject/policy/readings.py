"""Arrays and tensors that users pass in, in the form that a rule reads.

`lead` is the shape before the last axis: () for one step, (lanes,), or (samples, steps).
"""

from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, check_each, numbers
from lava_reject.errors import InputError
from lava_reject.logs import Traces
from lava_reject.logs.foreign import axis_order
from lava_reject.policy.rule import Rule

Lead = tuple[int, ...]


def as_array(values: Any) -> Any:
    """A tensor's values, from whatever device. Anything else is left to NumPy."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def shaped(name: str, values: Any, lead: Lead, *sizes: int) -> Array:
    """`values` with the `lead` axes, and then one of the `sizes`."""
    if values is None:
        raise InputError(f"The policy reads {name}, so pass them as {name}=.")
    array = numbers(name, as_array(values))
    if array.shape[: len(lead)] == lead and (flat := array.reshape(*lead, -1)).shape[-1] in sizes:
        return flat
    wanted = " or ".join(str((*lead, size)) for size in sizes)
    batch = "" if lead else " For several samples at once, use step_batch."
    raise InputError(f"{name} must be shaped {wanted}; got {array.shape}.{batch}")


def class_spikes(rule: Rule, spikes: Any, lead: Lead) -> Array | None:
    """Each class's output spikes, if the rule counts them."""
    spec = rule.spec
    if not (spec.spiking or spec.counted):
        return None
    neurons = () if spec.neuron_classes is None else (len(spec.neuron_classes),)
    spikes = shaped("spikes", spikes, lead, spec.classes, *neurons)
    if spikes.shape[-1] == spec.classes:
        return spikes
    return spikes @ np.eye(spec.classes)[spec.neuron_classes]


def readout(
    rule: Rule, potentials: Any, counts: Array | None, top: Any, lead: Lead
) -> tuple[Array, Array | None]:
    """Each class's potential and any top neurons, from those or from every neuron's potential."""
    spec, given = rule.spec, counts if rule.spec.counted else potentials
    if spec.neuron_classes is None:
        return shaped("potentials", given, lead, spec.classes), None
    neurons = len(spec.neuron_classes)
    values = shaped("potentials", given, lead, spec.classes, neurons)
    if values.shape[-1] != spec.classes:
        each = [values[..., spec.neuron_classes == k].max(axis=-1) for k in range(spec.classes)]
        top = np.argsort(-values.astype(np.float64), kind="stable")[..., : spec.ranks]
        return np.stack(each, axis=-1), top
    if not rule.uses_ranks:
        return values, None
    if top is None:
        raise InputError(
            f"The policy ranks the readout's neurons, so pass all {neurons:,} potentials, or "
            "top_neurons beside those of the classes."
        )
    top = shaped("top_neurons", top, lead, spec.ranks)
    check_each("top_neurons", top, (top >= 0) & (top < neurons), "neurons of the readout")
    return values, top


def whole_traces(
    rule: Rule, potentials: Any, spikes: Any, features: Any, top: Any, axes: Any
) -> Traces:
    """From arrays shaped (samples, steps, ...), or in the order of `axes`."""
    spec, order = rule.spec, None if axes is None else axis_order(axes)
    if rule.copies:
        raise InputError("The policy uses shifted copies, so it needs a log, or a Decider.")

    def ordered(values: Any) -> Array | None:
        if values is None:
            return None
        array = np.asarray(as_array(values))
        array = array.transpose(order) if order and len(order) == array.ndim else array
        return array[:, None] if array.ndim == 2 and spec.steps == 1 else array

    potentials, spikes, top = map(ordered, (potentials, spikes, top))
    first = spikes if potentials is None else potentials
    lead = len(first) if np.ndim(first) == 3 else 1, spec.steps
    if not lead[0]:
        raise InputError("There are no samples.")
    spikes = class_spikes(rule, spikes, lead)
    counts = None if spikes is None else spikes.cumsum(axis=1).astype(np.int32)
    potentials, top = readout(rule, potentials, counts, top, lead)
    if rule.uses_features or (features is not None and spec.features):
        features = shaped("features", features, lead[:1], spec.features)
    return Traces(
        spec,
        potentials.astype(np.float64),
        None if top is None else top.astype(np.int32),
        features if spec.features else None,
        spike_counts=counts if spec.spiking else None,
    )

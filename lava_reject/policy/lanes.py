"""Samples in flight, each at its own step, as a user's loop or a probe feeds them."""

from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, numbers
from lava_reject.errors import InputError
from lava_reject.logs import Traces
from lava_reject.logs.buffer import TraceBuffer
from lava_reject.logs.copies import folded
from lava_reject.policy.rule import Rule


class Lanes:
    """Each lane holds one sample's trace so far, and then those of any shifted copies.

    Methods take one lane as an integer, with flat arrays; or several, with a row for each.
    `clock` counts the steps that each lane's sample has had.
    """

    def __init__(self, rule: Rule, count: int) -> None:
        spec = rule.spec
        self._rule, self._width = rule, 1 + rule.copies
        self._buffer = TraceBuffer(spec, count * self._width)
        self._features = np.zeros((count * self._width, spec.features * rule.reads_features))
        self._has_features = np.zeros(count * self._width, np.bool_)
        self._spikes = np.zeros((count * self._width, spec.classes))
        self.clock = np.zeros(count, np.int64)

    def add(self, lanes: Any, potentials: Any, spikes: Any, features: Any, top: Any) -> None:
        """Keep one more step of these lanes. Bad input changes nothing."""
        spec, lead = self._rule.spec, getattr(lanes, "shape", ())
        copy, steps = divmod(self.clock[lanes], spec.steps)
        rows, counts = lanes * self._width + copy, None
        if spec.spiking or spec.counted or potentials is None:
            counts = self._spikes[rows] + self._per_class(spikes, lead)
        if spec.counted or (potentials is None and not spec.spiking):
            potentials = counts
        potentials, top = self._readout(potentials, top, lead)
        if features is not None and self._features.size:
            self._features[rows] += _shaped("features", features, lead, spec.features)
            self._has_features[rows] = True
        if counts is not None:
            self._spikes[rows] = counts
        self._buffer.add(rows, steps, potentials, top, counts)
        self.clock[lanes] += 1

    def traces(self, lanes: Array) -> Traces:
        """Of lanes that are at the same step. Features count only once the sample has ended."""
        rule, rows = self._rule, self._rows(lanes)
        if self.clock[lanes[0]] < rule.spec.steps:
            return self._buffer.traces(rows)
        known = self._has_features[rows].all()
        if not known and (rule.uses_features or rule.copies):
            self.clear(lanes)
            raise InputError(
                f"The score {rule.name} uses features, and this sample had none. Pass them in "
                "every step, or their totals in the last; or calibrate with features=False."
            )
        traces = self._buffer.traces(rows, self._features[rows] if known else None)
        if not rule.copies:
            return traces
        return replace(folded(traces, rule.copies), spec=rule.spec)

    def clear(self, lanes: Array) -> None:
        """Make these lanes ready for their next samples."""
        rows = self._rows(lanes)
        self._features[rows] = self._has_features[rows] = self._spikes[rows] = self.clock[lanes] = 0

    def _rows(self, lanes: Array) -> Array:
        if self._width == 1:
            return lanes
        return (lanes[:, None] * self._width + np.arange(self._width)).ravel()

    def _per_class(self, spikes: Any, lead: tuple[int, ...]) -> Array:
        spec = self._rule.spec
        if spikes is None:
            raise InputError("The policy counts output spikes, so pass each step's as spikes=.")
        neurons = () if spec.neuron_classes is None else (len(spec.neuron_classes),)
        spikes = _shaped("spikes", spikes, lead, spec.classes, *neurons)
        if spikes.shape[-1] == spec.classes:
            return spikes
        return spikes @ np.eye(spec.classes)[spec.neuron_classes]

    def _readout(self, given: Any, top: Any, lead: tuple[int, ...]) -> tuple[Array, Array | None]:
        """Each class's potential and the top neurons, from those or from every neuron's."""
        spec = self._rule.spec
        if spec.neuron_classes is None:
            return _shaped("potentials", given, lead, spec.classes), None
        values = _shaped("potentials", given, lead, spec.classes, len(spec.neuron_classes))
        if values.shape[-1] != spec.classes:
            member = spec.neuron_classes == np.arange(spec.classes)[:, None]
            top = np.argsort(-values.astype(np.float64), kind="stable")[..., : spec.ranks]
            return np.where(member, values[..., None, :], -np.inf).max(axis=-1), top
        if not self._rule.uses_ranks:
            return values, None
        if top is None:
            raise InputError(
                f"The policy ranks the readout's neurons, so pass all {len(spec.neuron_classes):,} "
                "potentials, or top_neurons beside those of the classes."
            )
        return values, _shaped("top_neurons", top, lead, spec.ranks)


def as_array(values: Any) -> Any:
    """A tensor's values, from whatever device. Anything else is left to NumPy."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def _shaped(name: str, values: Any, lead: tuple[int, ...], *sizes: int) -> Array:
    """`values` with the `lead` axes, and then one of the `sizes`."""
    if values is None:
        raise InputError(f"The policy reads {name}, so pass each step's.")
    array = numbers(name, as_array(values))
    if array.shape[: len(lead)] == lead and (flat := array.reshape(*lead, -1)).shape[-1] in sizes:
        return flat
    wanted = " or ".join(str((*lead, size)) for size in sizes)
    batch = "" if lead else " For several samples at once, use step_batch."
    raise InputError(f"One step's {name} must be shaped {wanted}; got {array.shape}.{batch}")

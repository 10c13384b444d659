"""Samples in flight, each at its own step, as a user's loop or a probe feeds them."""

from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import Traces
from lava_reject.logs.buffer import TraceBuffer
from lava_reject.logs.copies import folded
from lava_reject.policy.readings import class_spikes, readout, shaped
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
        rows, spikes = lanes * self._width + copy, class_spikes(self._rule, spikes, lead)
        counts = None if spikes is None else self._spikes[rows] + spikes
        potentials, top = readout(self._rule, potentials, counts, top, lead)
        if features is not None and self._features.size:
            self._features[rows] += shaped("features", features, lead, spec.features)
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

"""Traces that are put together a step at a time."""

from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs.traces import Traces, TraceSpec


class TraceBuffer:
    """Room for the traces of some rows. Steps that have not come yet hold stale values."""

    def __init__(self, spec: TraceSpec, rows: int = 1) -> None:
        self._spec = spec
        self._potentials = np.zeros((rows, spec.steps, spec.classes))
        self._top = np.zeros((rows, spec.steps, spec.ranks), np.int32)
        self._counts = np.zeros((rows, spec.steps, spec.classes * spec.spiking), np.int32)

    def add(
        self, rows: Any, steps: Any, potentials: Array, top: Array | None, counts: Array | None
    ) -> None:
        """Keep a step of one row, or of each of an array of rows. `counts` are spikes so far."""
        self._potentials[rows, steps] = potentials
        if top is not None and self._spec.pooled:
            self._top[rows, steps] = top
        if self._spec.spiking:
            self._counts[rows, steps] = counts

    def traces(self, rows: Array | slice, features: Array | None = None) -> Traces:
        """For a slice, a view of the buffer."""
        spec = self._spec
        top = self._top[rows] if spec.pooled else None
        counts = self._counts[rows] if spec.spiking else None
        return Traces(spec, self._potentials[rows], top, features, spike_counts=counts)

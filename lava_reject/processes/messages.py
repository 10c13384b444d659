"""What the probe and the rejector send: one vector of floats a step."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec
from lava_reject.monitoring.watch import Drift
from lava_reject.policy import Decisions, Policy

# A probe's message: this header, each class's potential, the top-ranked neurons, and for a
# spiking readout each class's spikes so far.
ACTIVE, SAMPLE, STEP, HEADER = range(4)

DECISION_FIELDS = ("decided", "sample", "label", "accepted", "confidence", "step", "reason")
DECIDED = 0
DRIFT_FIELDS = ("alarm", "sample", "sign")


def message_parts(spec: TraceSpec) -> tuple[slice, slice, slice]:
    """Where the potentials, the top neurons and the spike counts are in a probe's message."""
    first, second, end = HEADER + np.cumsum([spec.classes, spec.ranks, spec.classes * spec.spiking])
    return slice(HEADER, first), slice(first, second), slice(second, int(end))


def decision_message(sample: int, decisions: Decisions) -> Array:
    """The rejector's message for a batch of one. While it waits, it sends zeros."""
    one = decisions[0]
    return np.array(
        [1, sample, one.label, one.accepted, one.confidence, one.step, one.reason], float
    )


def read_decisions(messages: Array) -> Decisions:
    """The decisions among the rejector's messages, shaped (steps, 7), in order of sample."""
    table = np.asarray(messages, np.float64)
    if table.ndim != 2 or table.shape[1] != len(DECISION_FIELDS):
        raise InputError(
            f"Messages must be shaped (steps, {len(DECISION_FIELDS)}); got {table.shape}. "
            "Lava's RingBuffer keeps time last, so pass its data transposed."
        )
    _, _, label, _, confidence, step, reason = table[table[:, DECIDED] != 0].T
    return Decisions(
        label.astype(np.int64), confidence, step.astype(np.int64), reason.astype(np.int8)
    )


def drift_message(drift: Drift, policy: Policy) -> Array:
    """1, the sample and the number of the sign after an alarm; zeros until then."""
    if drift.sign is None:
        return np.zeros(len(DRIFT_FIELDS))
    return np.array([1, drift.at, policy.watch.names.index(drift.sign)], float)


def read_drift(message: Array, policy: Policy) -> Drift:
    """The reverse."""
    alarm, at, sign = map(int, message)
    return Drift(True, at, policy.watch.names[sign]) if alarm else Drift()


class TraceBuffer:
    """Puts a probe's messages together into the trace of the current sample."""

    def __init__(self, spec: TraceSpec) -> None:
        self._spec = spec
        self._potentials = np.zeros((1, spec.steps, spec.classes))
        self._top = np.zeros((1, spec.steps, spec.ranks), np.int32)
        self._counts = np.zeros((1, spec.steps, spec.classes * spec.spiking), np.int32)
        arrays = (self._potentials[0], self._top[0], self._counts[0])
        self._parts = [
            part for part in zip(arrays, message_parts(spec), strict=True) if part[0].size
        ]

    def add(self, message: Array) -> int:
        """Keep an active message, and return its step."""
        step = int(message[STEP])
        for array, part in self._parts:
            array[step] = message[part]
        return step

    def traces(self, features: Array | None = None) -> Traces:
        """A view of the buffer. Steps that have not come yet hold stale values."""
        return Traces(
            self._spec,
            self._potentials,
            self._top if self._spec.pooled else None,
            None if features is None else features[None],
            spike_counts=self._counts if self._spec.spiking else None,
        )

"""What the probe and the rejector send: one vector of floats a step."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import TraceSpec
from lava_reject.monitoring.watch import Drift
from lava_reject.policy import Decisions
from lava_reject.policy.rule import Rule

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
    """The decisions among a rejector's messages, in order of sample.

    Args:
        messages: Shaped (steps, 7). The columns are `DECISION_FIELDS`.

    Example:
        >>> read_decisions(np.array([[0] * 7, [1, 0, 3, 1, 2.5, 1, 0]])).label.tolist()
        [3]
    """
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


def drift_message(drift: Drift, policy: Rule) -> Array:
    """1, the sample and the number of the sign after an alarm; zeros until then."""
    if drift.sign is None:
        return np.zeros(len(DRIFT_FIELDS))
    return np.array([1, drift.at, policy.watch.names.index(drift.sign)], float)


def read_drift(message: Array, policy: Rule) -> Drift:
    """The state of the drift watch.

    Args:
        message: One from a rejector's `drift_out`, shaped (3,).
        policy: The rejector's policy, which names the signs.

    Example:
        read_drift(ring_buffer.data.get()[:, -1], policy).alarm
    """
    alarm, at, sign = map(int, message)
    return Drift(True, at, policy.watch.names[sign]) if alarm else Drift()

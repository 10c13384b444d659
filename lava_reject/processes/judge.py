"""What the rejector does with a probe's messages."""

from collections.abc import Callable

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.copies import folded
from lava_reject.monitoring.watch import Monitor
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.signs import signs_of
from lava_reject.processes.messages import ACTIVE, SAMPLE, TraceBuffer, decision_message


class Judge:
    """Decides once on each sample, and watches for drift."""

    def __init__(self, policy: Policy, spec: TraceSpec, watched: Array | None) -> None:
        self.policy, self.monitor = policy, Monitor(policy.watch, watched=watched)
        self._buffer = TraceBuffer(spec)
        self._held: list[Traces] = []  # A sample and its copies so far.
        self._undecided = 0  # The first sample that has no decision yet.

    def hear(self, message: Array, receive_features: Callable[[], Array] | None) -> Array | None:
        """Take in one step, and return the message for a decision if there is one."""
        if not message[ACTIVE]:
            return None
        policy, step = self.policy, self._buffer.add(message)
        sample = int(message[SAMPLE]) // (1 + policy.copies)
        last = step == policy.spec.steps - 1
        features = receive_features() if receive_features and last else None
        if sample < self._undecided or not policy.can_decide_at(step):
            return None
        if (outcome := self._decide(self._buffer.traces(features), step)) is None:
            return None
        self._undecided = sample + 1
        self.monitor.observe(outcome[1])
        return decision_message(sample, outcome[0])

    def _decide(self, traces: Traces, step: int) -> tuple[Decisions, Array] | None:
        policy = self.policy
        if policy.early is not None:
            decided, decisions = policy.decide_at(traces, step)
            return (decisions, signs_of(policy.watch, decisions, None)) if decided[0] else None
        if policy.copies:
            self._held.append(traces[np.arange(1)])  # A copy, since the buffer is written over.
            if len(self._held) <= policy.copies:
                return None
            traces, self._held = folded(Traces.join(self._held), policy.copies), []
        return policy.assess(traces)

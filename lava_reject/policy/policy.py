"""A fitted score with its thresholds and its certificate. Live and offline decisions start here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.identity import Identity
from lava_reject.monitoring.watch import Monitor, Watch
from lava_reject.policy.decision import Decisions, Reason
from lava_reject.policy.early import EarlyExit
from lava_reject.policy.signs import signs_of
from lava_reject.risk.certificate import Certificate
from lava_reject.scores import (
    Evidence,
    Score,
    registry,  # noqa: F401 (it gives every score its schema)
)
from lava_reject.scores.evidence import predicted
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike
from lava_reject.storage.schemas import stored

_LARGEST_TRACE = 2**28


@stored("Policy")
@dataclass(frozen=True, eq=False)
class Policy:
    """At the last step, answers where the score reaches `threshold` and the sample is not silent.

    `seen` identifies the rows that fitted, calibrated or serve as reference for it.
    `operations` is the mean count of synaptic operations in each step, where the log had them.
    """

    name: str
    score: Score
    threshold: float
    spec: TraceSpec
    early: EarlyExit | None = None
    certificate: Certificate | None = None
    seen: tuple[Identity, ...] = ()
    operations: Array | None = None
    watch: Watch = Watch()  # noqa: RUF009 (it is frozen)
    held_out: bool = False

    @property
    def uses_features(self) -> bool:
        """Whether it cannot decide without them."""
        return self.score.uses_features

    @property
    def reads_features(self) -> bool:
        """Whether a run should supply them: also for the drift watch, or to compare copies."""
        return self.uses_features or self.score.uses_copies or self.watch.reference is not None

    @property
    def copies(self) -> int:
        """How many shifted copies must follow each sample."""
        return self.spec.copies * self.score.uses_copies

    @property
    def reads_last_step_only(self) -> bool:
        return self.early is None and self.score.last_step_only

    def check(self, spec: TraceSpec) -> None:
        """Refuse another network's traces, and traces that lack what the score reads."""
        reason = self.spec.mismatch(spec)
        if not reason and self.uses_features and not spec.features:
            reason = "they have no features, which its score uses"
        if not reason and self.score.uses_copies and self.spec.copies != spec.copies:
            reason = "they have no shifted copies, which its score uses; record them with --shift"
        shifts = self.spec.shift, spec.shift
        if not reason and self.score.uses_copies and all(shifts) and shifts[0] != shifts[1]:
            reason = f"their copies are shifted by {spec.shift}, not {self.spec.shift}"
        ranked = self.score.uses_ranks or (self.early is not None and self.early.ranked)
        if not reason and ranked and spec.ranks != self.spec.ranks:
            reason = f"they rank {spec.ranks} neurons a step, and its score needs {self.spec.ranks}"
        if reason:
            raise InputError(f"The policy was not made for these traces: {reason}.")

    def can_decide_at(self, step: int) -> bool:
        return step == self.spec.steps - 1 or bool(self.early and self.early.looks[step])

    def decide_at(self, traces: Traces, step: int) -> tuple[Array, Decisions]:
        """Which samples need not wait beyond `step`, and their decisions. No later step is read."""
        if step == self.spec.steps - 1:
            return np.ones(len(traces), np.bool_), self.conclude(self._evidence(traces))
        if self.early is None:
            return np.zeros(len(traces), np.bool_), Decisions.empty(0)
        confidence, hope = self.early.outlook(self._at_our_rest(traces), step)
        reason, (answer_at, reject_under) = np.zeros(len(traces), np.int8), self.early.bars
        reason[hope < reject_under[step]] = Reason.UNSURE_EARLY.value
        reason[confidence >= answer_at[step]] = Reason.CONFIDENT_EARLY.value
        decided = reason != 0
        label = traces.leading(step)[decided]
        return decided, Decisions(
            label, confidence[decided], np.full(len(label), step), reason[decided]
        )

    def conclude(self, evidence: Evidence) -> Decisions:
        """The decisions at the last step."""
        confidence = self.score.confidence(evidence)
        reason = np.where(confidence >= self.threshold, Reason.CONFIDENT, Reason.UNSURE).astype(
            np.int8
        )
        reason[self.score.silent(evidence)] = Reason.SILENT.value
        step = np.full(len(reason), self.spec.steps - 1)
        return Decisions(evidence[predicted], confidence, step, reason)

    def assess(
        self, traces: Traces, advance: Callable[[Array, int], None] | None = None
    ) -> tuple[Decisions, Array]:
        """Like `decide`, with the signs for a `Monitor`. Neighbours are sought once for both."""
        if self.early is not None:
            decisions = self.decide(traces, advance)
            return decisions, signs_of(self.watch, decisions, None)
        self.check(traces.spec)
        evidence = self._evidence(traces)
        decisions = self.conclude(evidence)
        return decisions, signs_of(
            self.watch, decisions, None if traces.features is None else evidence
        )

    def _evidence(self, traces: Traces) -> Evidence:
        return Evidence(self._at_our_rest(traces))

    def _at_our_rest(self, traces: Traces) -> Traces:
        if traces.spec.resting is self.spec.resting:
            return traces
        return replace(traces, spec=replace(traces.spec, resting=self.spec.resting))

    def decide(
        self, traces: Traces, advance: Callable[[Array, int], None] | None = None
    ) -> Decisions:
        """Decide on a batch, step by step.

        `advance(rows, step)` is called first, for a simulator to fill that step of those rows.
        """
        self.check(traces.spec)
        decisions, waiting = Decisions.empty(len(traces)), np.arange(len(traces))
        last = self.spec.steps - 1
        for step in range(last + 1):
            if not len(waiting):
                break
            if advance is not None:
                advance(waiting, step)
            if step == last:
                decisions.put(waiting, self.decide_at(traces[waiting], step)[1])
            elif self.can_decide_at(step):
                # Copying out the waiting rows would cost more than it saves.
                decided, made = self.decide_at(traces, step)
                now = decided[waiting]
                decisions.put(waiting[now], made.take(decided.cumsum()[waiting[now]] - 1))
                waiting = waiting[~now]
        return decisions

    def save(self, path: PathLike) -> None:
        """Write the policy to one file, atomically."""
        archive.save(path, "policy", self)

    @classmethod
    def load(cls, source: "Policy | PathLike") -> "Policy":
        """Read what `save` wrote."""
        if isinstance(source, Policy):
            return source
        return archive.load(source, {"policy": Policy}, Policy.try_out)

    def try_out(self) -> None:
        """Decide on a made-up trace, so that a damaged file fails as it loads and not in a run."""
        spec, threshold = self.spec, float(self.threshold)
        size = spec.steps * (spec.classes + spec.ranks) + spec.features + spec.copies
        if min(spec.steps, spec.classes - 1) < 1 or size > _LARGEST_TRACE or np.isnan(threshold):
            raise ValueError("its traces or its threshold make no sense")
        if (self.score.uses_ranks or (self.early and self.early.ranked)) and not spec.pooled:
            raise ValueError("it reads ranks that its traces lack")
        ramp = np.ones((1, spec.steps, 1), np.int32) * np.arange(spec.classes, dtype=np.int32)
        traces = Traces(
            spec,
            ramp,
            np.zeros((1, spec.steps, spec.ranks), np.int32) if spec.pooled else None,
            np.ones((1, spec.features), np.uint8) if spec.features else None,
            spike_counts=ramp if spec.spiking else None,
            copies=np.zeros((1, spec.copies, 3), np.float32),
        )
        for step in range(spec.steps - 1)[-1:]:
            self.can_decide_at(step)
            self.decide_at(traces, step)
        self.decide_at(traces, spec.steps - 1)
        Monitor(self.watch).observe(self.assess(traces)[1])
        for identity in self.seen:
            identity.among(identity[np.arange(0)])
        if self.operations is not None and self.operations.shape != (spec.steps,):
            raise ValueError("its operations are not one for each step")

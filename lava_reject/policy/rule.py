"""The decision rule at one step."""

from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec
from lava_reject.monitoring.watch import Watch
from lava_reject.policy.decision import Decisions, Reason
from lava_reject.policy.early import EarlyExit, stop
from lava_reject.policy.signs import signs_of
from lava_reject.risk.certificate import Certificate
from lava_reject.scores import Evidence, Score
from lava_reject.scores.evidence import predicted


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """The part of a policy that a `Decider` applies.

    At the last step it answers where the score reaches `threshold` and the sample is not silent.
    """

    name: str
    score: Score
    threshold: float
    spec: TraceSpec
    early: EarlyExit | None = None
    certificate: Certificate | None = None
    watch: Watch = Watch()  # noqa: RUF009 (it is frozen)

    @property
    def uses_features(self) -> bool:
        """Whether it cannot decide without them."""
        return self.score.uses_features

    @property
    def reads_features(self) -> bool:
        """Whether a run should supply them: also for the drift watch, or to compare copies."""
        return self.uses_features or self.score.uses_copies or self.watch.reference is not None

    @property
    def uses_ranks(self) -> bool:
        """Whether it reads a pooled readout's top neurons."""
        return self.score.uses_ranks or (self.early is not None and self.early.ranked)

    @property
    def copies(self) -> int:
        """How many shifted copies must follow each sample."""
        return self.spec.copies * self.score.uses_copies

    @property
    def reads_last_step_only(self) -> bool:
        return self.early is None and self.score.last_step_only

    def check(self, spec: TraceSpec) -> None:
        """Refuse another network's traces, and traces that lack what the score reads."""
        ours, reason = self.spec, self.spec.mismatch(spec)
        if not reason and self.uses_features and not spec.features:
            reason = "they have no features, which its score uses"
        if not reason and self.copies and ours.copies != spec.copies:
            reason = "they have no shifted copies, which its score uses; record them with --shift"
        if not reason and self.copies and ours.shift and spec.shift not in (None, ours.shift):
            reason = f"their copies are shifted by {spec.shift}, not {ours.shift}"
        if not reason and self.uses_ranks and spec.ranks != ours.ranks:
            reason = f"they rank {spec.ranks} neurons a step, and its score needs {ours.ranks}"
        if reason:
            raise InputError(f"The policy was not made for these traces: {reason}.")

    def can_decide_at(self, step: int) -> bool:
        return step == self.spec.steps - 1 or bool(self.early and self.early.looks[step])

    def decide_at(self, traces: Traces, step: int) -> tuple[Array, Decisions, Array]:
        """Which samples need not wait beyond `step`, their decisions, and the watch's signs.

        No later step is read.
        """
        if traces.spec.resting is not self.spec.resting:
            traces = replace(traces, spec=replace(traces.spec, resting=self.spec.resting))
        if self.early is None or step == self.spec.steps - 1:
            evidence = Evidence(traces)  # The score and the watch seek neighbours only once.
            made = self.conclude(evidence)
            signs = signs_of(self.watch, made, None if traces.features is None else evidence)
            return np.ones(len(traces), np.bool_), made, signs
        right, accept = self.early.log_odds(traces, step)
        high, low = self.early.thresholds
        stops, answered = stop(right[:, None], accept[:, None], high[step:], low[step:])
        decided = stops == 0
        if not decided.any():
            return decided, Decisions.empty(0), np.zeros((0, len(self.watch.names)))
        reason = np.where(answered, Reason.CONFIDENT_EARLY.value, Reason.UNSURE_EARLY.value)
        steps = np.full(len(traces), step)
        made = Decisions(traces.leading(step), right, steps, reason.astype(np.int8)).take(decided)
        return decided, made, signs_of(self.watch, made, None)

    def conclude(self, evidence: Evidence) -> Decisions:
        """The decisions at the last step."""
        confidence = self.score.checked_confidence(evidence)
        reason = np.where(confidence >= self.threshold, Reason.CONFIDENT.value, Reason.UNSURE.value)
        reason[self.score.silent(evidence)] = Reason.SILENT.value
        step = np.full(len(reason), self.spec.steps - 1)
        return Decisions(evidence[predicted], confidence, step, reason.astype(np.int8))

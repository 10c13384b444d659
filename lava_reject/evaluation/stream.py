"""Takes a stream of decisions through a chain's fallback, the drift watch and the audit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Assessed
from lava_reject.evaluation.fallback import ChainCost, Fallback
from lava_reject.evaluation.labels_file import UNLABELLED
from lava_reject.evaluation.results import Evaluation
from lava_reject.logs.census import Census
from lava_reject.logs.identity import Identity
from lava_reject.logs.order import come_by_class
from lava_reject.monitoring.watch import Drift
from lava_reject.policy import Decider, Decisions, Policy
from lava_reject.policy.chain import Chain, first_of
from lava_reject.risk.outcome import by_class, risk_of
from lava_reject.runtime.progress import progress


@dataclass(frozen=True, eq=False)
class Samples:
    """What is known of a stream's rows before any is decided."""

    identity: Identity
    trained_on: Array
    training_split: Array | bool
    labels: Array | None
    first_row: int
    file_names: Array | None
    spot_checks: Array | None = None  # In place of the labels. `UNLABELLED` where a row has none.

    @property
    def in_order(self) -> bool:
        """Files in a folder, and rows that are sorted by class, have no order in time."""
        if self.file_names is not None and re.search(r"\.\w+$", self.file_names[0]):
            return False
        known = (labels for labels in (self.labels, self.spot_checks) if labels is not None)
        return not any(come_by_class(labels[labels != UNLABELLED]) for labels in known)


class Settled(NamedTuple):
    """Final decisions. `passed` marks any fallback's, and `alarms` names any alarm before."""

    decisions: Decisions
    passed: Array
    alarms: Array


class Listeners(NamedTuple):
    """Each is called while the stream goes on: `on_decisions` once no alarm can change them."""

    on_settled: Callable[[Settled], None] | None = None
    on_decisions: Callable[[Decisions], None] | None = None
    on_drift: Callable[[Drift], None] | None = None


class Stream:
    """One policy at work on one data set. It `take`s the batches, and `result` sums them up."""

    def __init__(
        self,
        policy: Policy | Chain,
        samples: Samples,
        fallback: Fallback | None,
        watch: bool = True,
        reject_after_alarm: bool = False,
    ) -> None:
        self._policy, self._samples, self._fallback = policy, samples, fallback
        self._watching, self._rejecting, first = watch, reject_after_alarm, first_of(policy)
        trained_on = samples.trained_on | (samples.training_split & (not first.held_out))
        trained_on = trained_on | (fallback.trained_on if fallback else False)
        self._census = Census.of(samples.identity, policy.seen, trained_on)
        labels = samples.labels if samples.spot_checks is None else samples.spot_checks
        self._labels = np.full(len(trained_on), UNLABELLED) if labels is None else labels
        self._audited = self._census.audited(self._labels != UNLABELLED, samples.identity.groups)
        self._in_order = samples.in_order
        self.decider = Decider(first, watch=watch, census=self._census)
        self._settled: list[Settled] = []
        self._evidence: list[Array] = []

    def take(self, batches: Iterable[Assessed], listeners: Listeners) -> None:
        """Settle all batches. Rows with no order in time are reviewed together, at the end."""
        on_decisions = listeners.on_decisions or (lambda batch: None)
        at_once = self._in_order or not self._rejecting
        held: list[tuple[Decisions, Array, Array]] = []
        done = 0
        try:
            with progress("Deciding", len(self._labels)) as advance:
                for made, signs in batches:
                    passed, rows = ~made.accepted, np.arange(done, done := done + len(made))
                    if isinstance(self._policy, Chain) and self._fallback is not None:
                        made = self._policy.settle(made, self._fallback.predict(rows[passed]))
                    if self._in_order:
                        made = self._review(made, signs, passed, listeners)
                    else:
                        held.append((made, signs, passed))
                    if at_once:
                        on_decisions(made)
                    advance(len(made))
        finally:  # After a failure too, so that finished decisions are kept.
            if held:
                decisions, *others = zip(*held, strict=True)
                signs, passed = map(np.concatenate, others)
                self._review(Decisions.join(decisions), signs, passed, listeners)
        if not at_once:
            on_decisions(self._settled[-1].decisions)

    def _review(
        self, made: Decisions, signs: Array, passed: Array, listeners: Listeners
    ) -> Decisions:
        decider, alarmed = self.decider, self.decider.drift.alarm
        rows = decider.samples + np.arange(len(made))
        order = (
            rows - rows[0]
            if self._in_order
            else np.random.default_rng([0, 5]).permutation(len(rows))
        )
        self._evidence.append(decider.review(made.take(order), signs[order], rows[order])[1])
        labelled = rows[order][self._audited[rows[order]]]
        decider.feedback(labelled, self._labels[labelled])
        alarms = np.full(len(rows), "", object)
        for name, at in (("drifted", decider.drift.at), ("refuted", decider.audit.at)):
            if at is not None:
                alarms[rows > (at if self._in_order else -1)] = name
        made = made.withheld(alarms != "") if self._rejecting else made
        self._settled.append(Settled(made, passed, alarms))
        if listeners.on_settled is not None:
            listeners.on_settled(self._settled[-1])
        if listeners.on_drift is not None and decider.drift.alarm and not alarmed:
            listeners.on_drift(self.drift)
        return made

    @property
    def drift(self) -> Drift:
        """The watch's state, with the sample numbered as in its data set."""
        drift = self.decider.drift
        return Drift(drift.alarm, self._numbered(drift.at), drift.sign)

    def _numbered(self, row: int | None) -> int | None:
        return None if row is None else self._samples.first_row + row

    def result(self, operations_saved: float | None = None) -> Evaluation:
        """Without a count of the operations saved, the policy's mean for each step estimates it."""
        first, decider, cost = first_of(self._policy), self.decider, None
        made = Decisions.join([part.decisions for part in self._settled])
        labelled, wrong = self._labels != UNLABELLED, made.label != self._labels
        fresh, mean_steps = self._census.new & labelled, float(made.step.mean() + 1)
        if isinstance(self._policy, Chain) and self._fallback is not None:
            passed = sum(np.count_nonzero(part.passed) for part in self._settled) / len(made)
            cost, operations_saved = ChainCost.of(self._policy, passed, self._fallback.paired), None
            mean_steps = cost.first_steps + (cost.fallback_steps or 0)
        elif operations_saved is None and first.operations is not None and first.operations.any():
            spent = first.operations.cumsum()
            operations_saved = float((1 - spent[made.step] / spent[-1]).mean())
        audit = replace(decider.audit, at=self._numbered(decider.audit.at))
        return Evaluation(
            decisions=made,
            samples=len(made),
            held_out=int(fresh.sum()),
            coverage=float(made.accepted.mean()),
            risk=risk_of(made.accepted[fresh], wrong[fresh]),
            overall_risk=risk_of(made.accepted[labelled], wrong[labelled]),
            risk_bound=first.certificate.risk if first.certificate else None,
            certificate_status=decider.status,
            certificate_applies=decider.status == "consistent",
            mean_steps=mean_steps,
            steps=first.spec.steps,
            operations_saved=operations_saved,
            classes=by_class(self._labels[fresh], made.accepted[fresh], wrong[fresh]),
            audit=audit if first.certificate else None,
            drift=self.drift if self._watching else None,
            watched_samples=decider.watched,
            in_order=self._in_order,
            fresh=fresh,
            drift_evidence=np.concatenate(self._evidence, dtype=np.float32),
            chain=cost,
        )

"""From two classifiers' answers on the same samples to one certified chain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.results import Result
from lava_reject.calibration.certified import certified_rule, check_enough
from lava_reject.calibration.chain_rules import plan_chain
from lava_reject.calibration.selection import fit_score
from lava_reject.calibration.single import Goal, mean_operations
from lava_reject.calibration.split import FITTING_FRACTION, Selection, Split, refuse_training_split
from lava_reject.calibration.watching import neighbours_to_watch, with_watch
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog
from lava_reject.logs.identity import Identity
from lava_reject.monitoring.watch import Watch
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, Predictions
from lava_reject.risk.outcome import risk_of
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import Reference, with_reference
from lava_reject.scores.registry import AUTO


@dataclass(frozen=True, repr=False)
class ChainCalibration(Result):
    """A chain, and how it did on the `checking_rows`. `passed_on` of them went to the fallback.

    Unless `pairing_checked`, nothing showed that the two stages' rows are the same samples.
    """

    policy: Chain
    score: str
    fallback_score: str | None
    certified: bool
    risk_bound: float
    confidence: float
    coverage: float
    risk: float | None
    passed_on: float
    checking_rows: int
    pairing_checked: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """One network's log, with a `reference` for its score or a `policy` that lends one."""

    log: ProbeLog
    reference: ProbeLog | None
    policy: Policy | None

    def __post_init__(self) -> None:
        if self.reference is not None and self.policy is not None:
            raise InputError("A stage's policy brings its own reference, so give only one of them.")
        if self.policy is not None:
            self.policy.check(self.log.spec)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.log)

    @property
    def seen(self) -> tuple[Identity, ...]:
        if self.policy is not None:
            return self.policy.seen
        return () if self.reference is None else (self.reference.identity,)

    def fitted(
        self, score: str, split: Split, settings: Settings, watched: bool
    ) -> tuple[Policy, Reference | None]:
        """A policy with no threshold yet, and if it is `watched`, any neighbours for that.

        A given policy lends its score alone, and not its early exit.
        """
        spec, operations = self.log.spec, mean_operations(self.log)
        if given := self.policy:
            watching = given.watch.reference if spec.features else None
            return Policy(given.name, given.score, np.inf, spec, operations=operations), watching
        planning = with_reference(self.evidence.take(split.fitting.rows), self.reference, settings)
        name, fitted = fit_score(score, planning, split.fitting, settings)
        policy = Policy(name, fitted, np.inf, spec, operations=operations)
        wanted = watched and (score == AUTO or self.reference is not None)
        return policy, neighbours_to_watch(policy, planning, settings, wanted)


def calibrate_chain(
    stage: Stage,
    fallback: Stage | Predictions,
    paired: bool,
    rows: Selection,
    score: str,
    goal: Goal,
    first_risk: float,
    settings: Settings,
) -> ChainCalibration:
    """`fallback` is a second log, or a function's predictions on every row of the first."""
    assert goal.risk is not None
    log, used = stage.log, stage.log.trained_on
    settings.check_for(score)
    refuse_training_split(log, rows, goal.held_out)
    if isinstance(fallback, Stage):
        refuse_training_split(fallback.log, rows, goal.held_out)
        used = used | fallback.log.trained_on
        for other in fallback.seen:  # The second network may take its inputs in another form.
            own = fallback.log.identity
            used = used | (own.count_in(other) > 0) | own.shares_group_with(other)
    split = Split.of(log, rows, stage.seen, used, FITTING_FRACTION, settings.seed)
    check_enough(split, goal.risk, goal.confidence, FITTING_FRACTION)

    first, neighbours = stage.fitted(score, split, settings, watched=True)
    second, predict, seen = _second(fallback, score, split, settings)
    first = replace(first, held_out=goal.held_out)
    base, evidence = Chain(first, second, np.zeros(0), np.inf, seen=seen), stage.evidence
    rules = plan_chain(base, predict, evidence.take(split.fitting.rows), first_risk)
    rule, proof = certified_rule(rules, evidence, split, goal.risk, goal.confidence)
    chain, checking = rules.policy(rule), evidence.take(split.checking.rows)
    early = chain.first.conclude(checking)
    watch = Watch(false_alarms=goal.false_alarms, seed=settings.seed)
    watching = with_watch(chain.first, evidence, split, early, neighbours, watch)
    chain = replace(chain, first=watching, certificate=proof)
    made = chain.settle(early, predict(split.checking.rows).take(~early.accepted))
    return ChainCalibration(
        policy=chain,
        score=first.name,
        fallback_score=second.name if second else None,
        certified=True,
        risk_bound=goal.risk,
        confidence=goal.confidence,
        coverage=float(made.accepted.mean()),
        risk=risk_of(made.accepted, made.label != checking.labels),
        passed_on=float(1 - early.accepted.mean()),
        checking_rows=len(checking),
        pairing_checked=paired,
    )


def _second(
    fallback: Stage | Predictions, score: str, split: Split, settings: Settings
) -> tuple[Policy | None, Callable[[Array], Predictions], tuple[Identity, ...]]:
    """The second stage's policy, its predictions on rows, and all that the chain has seen."""
    if not isinstance(fallback, Stage):
        return None, fallback.take, split.seen
    policy, evidence = fallback.fitted(score, split, settings, watched=False)[0], fallback.evidence
    seen = (*split.seen, *fallback.seen)
    return policy, lambda rows: Predictions.of(policy.conclude(evidence.take(rows))), seen

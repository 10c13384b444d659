"""`chain`: certify a first classifier and a fallback for what it rejects, as a whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lava_reject.api.calibration import mean_operations
from lava_reject.arguments.arrays import Array
from lava_reject.arguments.fractions import parse_fraction
from lava_reject.calibration.certified import certified_rule, check_enough
from lava_reject.calibration.chain_rules import plan_chain
from lava_reject.calibration.selection import fit_score
from lava_reject.calibration.split import FITTING_SHARE, Split, offered_rows
from lava_reject.calibration.watching import neighbours_to_watch, with_watch
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.evaluation.fallback import Classifier, ask, check_same_samples
from lava_reject.evaluation.inputs import inputs_of
from lava_reject.logs import Log, ProbeLog
from lava_reject.logs.identity import Identity
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, Predictions
from lava_reject.risk.outcome import risk_of
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import Reference, with_reference
from lava_reject.scores.registry import AUTO
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output


@dataclass(frozen=True)
class ChainCalibration:
    """A chain, and how it did on the `checking_rows`. `passed_on` of them went on."""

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


def chain(
    log: Log,
    fallback: Log | Classifier,
    output: PathLike | None = None,
    *,
    risk: float | str,
    confidence: float | str = 0.95,
    first_risk: float | str | None = None,
    false_alarms: float | str = 0.01,
    score: str = AUTO,
    reference: Log | None = None,
    fallback_reference: Log | None = None,
    policy: Policy | PathLike | None = None,
    fallback_policy: Policy | PathLike | None = None,
    data: Data | None = None,
    rows: slice | str | Array | None = None,
    seed: int = 0,
    **settings: Any,
) -> ChainCalibration:
    """`fallback` is a second network's log of the same samples, or a function on `data`'s inputs.

    A function returns labels, or labels and confidences. The first stage keeps as many samples as
    should err at `first_risk`: by default, a quarter of the `risk`. A stage's score is fitted here,
    unless its `policy` is given; the rows which that used are then left out.
    """
    target, confidence = parse_fraction("risk", risk), parse_fraction("confidence", confidence)
    first_risk = target / 4 if first_risk is None else parse_fraction("first_risk", first_risk)
    false_alarms = parse_fraction("false_alarms", false_alarms)
    if output is not None:
        given = reference, fallback_reference, policy, fallback_policy, data
        check_output(output, log, fallback, *given)
    options, log = Settings(seed, **settings), ProbeLog.open(log)
    log.require_labels("certifying a chain")
    options.check_for(score)
    if callable(fallback) and (fallback_reference, fallback_policy) != (None, None):
        raise InputError("A function takes no fallback_reference or fallback_policy.")
    stages = [_Stage(log, reference, policy)]
    if not callable(fallback):
        stages.append(_Stage(ProbeLog.open(fallback), fallback_reference, fallback_policy))
        check_same_samples(log, stages[1].log)
    offered = offered_rows(rows, len(log))
    offered = offered[~np.any([stage.used[offered] for stage in stages], axis=0)]
    if not len(offered):
        raise InputError(
            f"Every row of {log} has trained or calibrated a stage. Record new samples."
        )
    split = Split.of(log, offered, None, FITTING_SHARE, seed)
    check_enough(split, target, confidence, FITTING_SHARE)

    first, neighbours = stages[0].fitted(score, split, options, watched=True)
    others = [stage.fitted(score, split, options, watched=False)[0] for stage in stages[1:]]
    second = _asking(fallback, data, log) if callable(fallback) else stages[1].opinions(others[0])
    evidence = stages[0].evidence
    seen = log.identity[split.usable.rows], *(one for stage in stages for one in stage.known)
    base = Chain(first, others[0] if others else None, np.zeros(0), np.inf, seen=seen)
    rules = plan_chain(base, second, evidence.take(split.fitting.rows), first_risk)
    rule, proof = certified_rule(rules, evidence, split, target, confidence)
    made = replace(rules.policy(rule), certificate=proof)
    checking = evidence.take(split.checking.rows)
    early = made.first.conclude(checking)
    watching = with_watch(made.first, evidence, split, early, neighbours, false_alarms, seed)
    made = replace(made, first=watching)
    if output is not None:
        made.save(output)
    decisions = made.settle(early, second(split.checking.rows).take(~early.accepted))
    return ChainCalibration(
        policy=made,
        score=first.name,
        fallback_score=others[0].name if others else None,
        certified=True,
        risk_bound=target,
        confidence=confidence,
        coverage=float(decisions.accepted.mean()),
        risk=risk_of(decisions.accepted, decisions.label != checking.labels),
        passed_on=float(1 - early.accepted.mean()),
        checking_rows=len(checking),
    )


class _Stage:
    """One network's log. `known` are the samples that its reference or given policy hold."""

    def __init__(
        self, log: ProbeLog, reference: Log | None, policy: Policy | PathLike | None
    ) -> None:
        if reference is not None and policy is not None:
            raise InputError("A stage's policy brings its own reference, so give only one of them.")
        self.log, self.evidence = log, Evidence(log)
        self._reference = None if reference is None else ProbeLog.open(reference)
        self._policy = None if policy is None else Policy.load(policy)
        self.known: tuple[Identity, ...] = (
            () if self._reference is None else (self._reference.identity,)
        )
        if self._policy is not None:
            self._policy.check(log.spec)
            self.known = self._policy.seen
        self.used = ~log.identity.new_to(self.known, log.trained_on)

    def fitted(
        self, score: str, split: Split, settings: Settings, watched: bool
    ) -> tuple[Policy, Reference | None]:
        """A policy with no threshold yet, and if it is `watched`, any neighbours for that.

        A given policy lends its score alone, and not its early exit.
        """
        spec, operations = self.log.spec, mean_operations(self.log)
        bare = partial(Policy, threshold=np.inf, spec=spec, operations=operations)
        if given := self._policy:
            watching = given.watch.reference if self.log.spec.features else None
            return bare(given.name, given.score), watching
        planning = with_reference(self.evidence.take(split.fitting.rows), self._reference, settings)
        policy = bare(*fit_score(score, planning, split.fitting, settings))
        wanted = watched and (score == AUTO or self._reference is not None)
        return policy, neighbours_to_watch(policy, planning, settings, wanted)

    def opinions(self, policy: Policy) -> Callable[[Array], Predictions]:
        return lambda rows: Predictions.of(policy.conclude(self.evidence.take(rows)))


def _asking(
    function: Classifier, data: Data | None, log: ProbeLog
) -> Callable[[Array], Predictions]:
    """The function sees each row once."""
    opinions = ask(function, inputs_of(data, log), np.arange(len(log)), log.spec.classes)
    return opinions.take

"""`calibrate`: from a log to a policy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.fractions import parse_fraction
from lava_reject.calibration.certified import certified_rule, check_enough
from lava_reject.calibration.early_exit import plan_stopping
from lava_reject.calibration.rules import Thresholds, threshold_for
from lava_reject.calibration.selection import fit_score
from lava_reject.calibration.split import FITTING_SHARE, Split
from lava_reject.calibration.watching import decisions_on, neighbours_to_watch, with_watch
from lava_reject.errors import InputError
from lava_reject.logs import Log, ProbeLog
from lava_reject.policy import Decisions, Policy
from lava_reject.risk.outcome import ClassOutcome, by_class, risk_of
from lava_reject.runtime.progress import progress
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import with_reference
from lava_reject.scores.registry import AUTO, score_class
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output


@dataclass(frozen=True)
class Calibration:
    """A policy, and how it did on the `checking_rows`, which did not fit it.

    `left_out` counts training rows, reference rows and repeated inputs.
    """

    policy: Policy
    score: str
    certified: bool
    risk_bound: float | None
    confidence: float | None
    wanted_coverage: float | None
    coverage: float
    risk: float | None
    mean_steps: float
    fitting_rows: int
    checking_rows: int
    left_out: int
    classes: tuple[ClassOutcome, ...]


def calibrate(
    log: Log,
    output: PathLike | None = None,
    *,
    risk: float | str | None = None,
    coverage: float | str | None = None,
    confidence: float | str = 0.95,
    score: str = AUTO,
    reference: Log | None = None,
    early_exit: bool = False,
    max_loss: float | str = 0.02,
    false_alarms: float | str = 0.01,
    rows: slice | str | Array | None = None,
    seed: int = 0,
    **settings: Any,
) -> Calibration:
    """Make a policy that certifies a `risk`, or that answers a `coverage` with no promise.

    With `early_exit` it may decide at any step, and aims to give up at most `max_loss` of coverage
    for that. `false_alarms` bounds those of its drift watch.

    `rows` limits it to part of the log, and `settings` are further fields of `Settings`.
    Raises `NotCertifiableError`, and writes nothing, when no rule passes.
    """
    if (risk is None) == (coverage is None):
        raise InputError("Give either a risk, such as 1%, or a coverage, such as 90%.")
    if early_exit and risk is None:
        raise InputError(
            "Early exit trades steps against coverage at a fixed risk, so give a risk."
        )
    target = (
        parse_fraction("risk", risk)
        if coverage is None
        else parse_fraction("coverage", coverage, whole=True)
    )
    confidence, max_loss = (
        parse_fraction("confidence", confidence),
        parse_fraction("max_loss", max_loss),
    )
    false_alarms = parse_fraction("false_alarms", false_alarms)
    if early_exit and score == "consistency":
        raise InputError(
            "Shifted copies run after a sample's last step, so they rule out early exit."
        )
    options = Settings(seed, **settings)
    options = replace(options, copies=options.copies and not early_exit)
    log = ProbeLog.open(log)
    reference = None if reference is None else ProbeLog.open(reference)
    if output is not None:
        check_output(output, log.path, reference and reference.path)
    if early_exit and log.spec.steps < 2:
        raise InputError(f"{log} has only one step, so there is nothing to exit early from.")
    options.check_for(score)
    if score == AUTO and risk is None and log.labels is None:
        score = "margin"  # Without labels there is nothing to choose by.
    share = _fitting_share(score, log, risk is not None, early_exit)
    if share:
        log.require_labels("certifying a risk" if risk is not None else f"fitting {score}")
    split = Split.of(log, rows, reference, share, seed)
    if risk is not None:
        check_enough(split, target, confidence, share)
    elif share and not len(split.fitting):
        raise InputError(f"Fitting {score} takes at least two {split.unit}, and {log} has one.")

    evidence = Evidence(log)
    planning = with_reference(evidence.take(split.fitting.rows), reference, options)
    checking = evidence.take(split.checking.rows)
    seen = (log.identity[split.usable.rows], *([] if reference is None else [reference.identity]))
    with progress("Calibrating", 3) as advance:
        name, fitted = fit_score(score, planning, split.fitting, options)
        policy = Policy(name, fitted, np.inf, log.spec, seen=seen, operations=mean_operations(log))
        advance(1)
        if risk is None:
            policy = threshold_for(policy, checking, target)
        else:
            rules = (
                plan_stopping(policy, planning, len(split.certifying), target, confidence, max_loss)
                if early_exit
                else Thresholds.plan(policy, planning)
            )
            rule, proof = certified_rule(rules, evidence, split, target, confidence)
            policy = replace(rules.policy(rule), certificate=proof)
        advance(1)
        decisions = decisions_on(policy, checking)
        wanted = reference is not None or (score == AUTO and share > 0)
        neighbours = neighbours_to_watch(policy, planning, options, wanted)
        policy = with_watch(policy, evidence, split, decisions, neighbours, false_alarms, seed)
        if output is not None:
            policy.save(output)
        return _summary(policy, decisions, checking, split, target if risk is None else None)


def _fitting_share(score: str, log: ProbeLog, certifying: bool, early_exit: bool) -> float:
    """The share of the rows that fit the score and plan the rules."""
    kind = None if score == AUTO else score_class(score, log.spec)
    if kind is None or not kind.simple:
        return FITTING_SHARE
    if early_exit:
        return 0.25
    return 0.1 if certifying or kind.learns else 0.0


def mean_operations(log: ProbeLog) -> Array | None:
    """The mean synaptic operations in each step, if the log counts them."""
    total = np.zeros(log.spec.steps)
    for chunk in log.chunks(features=False):
        if chunk.operations is None:
            return None
        total += chunk.operations.sum(axis=0)
    return total / len(log)


def _summary(
    policy: Policy, decisions: Decisions, checking: Evidence, split: Split, wanted: float | None
) -> Calibration:
    proof, accepted, risk = policy.certificate, decisions.accepted, None
    classes: tuple[ClassOutcome, ...] = ()
    assert isinstance(checking.source, ProbeLog)
    if checking.source.labels is not None:
        wrong = decisions.label != checking.labels
        risk, classes = risk_of(accepted, wrong), by_class(checking.labels, accepted, wrong)
    return Calibration(
        policy=policy,
        score=policy.name,
        certified=proof is not None,
        risk_bound=proof.risk if proof else None,
        confidence=proof.confidence if proof else None,
        wanted_coverage=wanted,
        coverage=float(accepted.mean()),
        risk=risk,
        mean_steps=float(decisions.step.mean() + 1),
        fitting_rows=len(split.fitting),
        checking_rows=len(checking),
        left_out=split.left_out,
        classes=classes,
    )

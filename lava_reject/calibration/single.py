"""From one log to a policy: split the rows, fit the score, certify a rule, and add the watch."""

from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.results import Result
from lava_reject.calibration.certified import certified_rule, check_enough
from lava_reject.calibration.early_exit import plan_stopping
from lava_reject.calibration.rules import Thresholds, threshold_for
from lava_reject.calibration.selection import fit_score
from lava_reject.calibration.split import FITTING_FRACTION, Selection, Split, refuse_training_split
from lava_reject.calibration.watching import decisions_on, neighbours_to_watch, with_watch
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog
from lava_reject.monitoring.watch import Watch
from lava_reject.policy import Policy
from lava_reject.risk.outcome import ClassOutcome, by_class, risk_of
from lava_reject.runtime.progress import progress
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import with_reference
from lava_reject.scores.registry import AUTO, score_class


@dataclass(frozen=True)
class Goal:
    """A `risk` to certify at some `confidence`, or else a `coverage`. See `calibrate`."""

    risk: float | None
    confidence: float
    false_alarms: float
    held_out: bool
    coverage: float | None = None
    early_exit: bool = False
    max_loss: float = 0.0

    def __post_init__(self) -> None:
        if (self.risk is None) == (self.coverage is None):
            raise InputError("Give either a risk, such as 1%, or a coverage, such as 90%.")
        if self.early_exit and self.risk is None:
            raise InputError(
                "Early exit trades steps against coverage at a fixed risk, so give a risk."
            )


@dataclass(frozen=True, repr=False)
class Calibration(Result):
    """A policy, and how it did on the `checking_rows`, which did not fit it.

    `left_out` counts training rows, reference rows and repeated inputs. The certificate counts
    those where they are wrong; `coverage`, `risk` and `classes` do not.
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


def calibrate_policy(
    log: ProbeLog,
    reference: ProbeLog | None,
    rows: Selection,
    score: str,
    goal: Goal,
    settings: Settings,
) -> Calibration:
    """Raises `NotCertifiableError` when no rule passes."""
    settings = _checked(log, score, goal, settings)
    if score == AUTO and goal.risk is None and log.labels is None:
        score = "margin"  # Without labels there is nothing to choose by.
    if fraction := _fitting_fraction(score, log, goal):
        log.require_labels("certifying a risk" if goal.risk else f"fitting {score}")
    refuse_training_split(log, rows, goal.held_out or goal.risk is None)
    seen = [] if reference is None else [reference.identity]
    split = Split.of(log, rows, seen, log.trained_on, fraction, settings.seed)
    if goal.risk is not None:
        check_enough(split, goal.risk, goal.confidence, fraction)
    elif fraction and not len(split.fitting):
        raise InputError(f"Fitting {score} takes at least two {split.unit}, and {log} has one.")

    evidence = Evidence(log)
    planning = with_reference(evidence.take(split.fitting.rows), reference, settings)
    checking = evidence.take(split.checking.rows)
    with progress("Calibrating", 3) as advance:
        name, fitted = fit_score(score, planning, split.fitting, settings)
        policy = Policy(name, fitted, np.inf, log.spec, seen=split.seen, held_out=goal.held_out)
        policy = replace(policy, operations=mean_operations(log))
        advance(1)
        if goal.risk is None:
            policy = threshold_for(policy, checking, goal.coverage or 1)
        else:
            bound = goal.risk, goal.confidence
            rules = (
                plan_stopping(policy, planning, len(split.certifying), *bound, goal.max_loss)
                if goal.early_exit
                else Thresholds.plan(policy, planning)
            )
            rule, proof = certified_rule(rules, evidence, split, *bound)
            policy = replace(rules.policy(rule), certificate=proof)
        advance(1)
        made = decisions_on(policy, checking)
        wanted = reference is not None or (score == AUTO and fraction > 0)
        neighbours = neighbours_to_watch(policy, planning, settings, wanted)
        watch = Watch(false_alarms=goal.false_alarms, seed=settings.seed)
        policy = with_watch(policy, evidence, split, made, neighbours, watch)
    outcome = None if log.labels is None else (made.accepted, made.label != checking.labels)
    return Calibration(
        policy=policy,
        score=name,
        certified=goal.risk is not None,
        risk_bound=goal.risk,
        confidence=goal.risk and goal.confidence,
        wanted_coverage=goal.coverage,
        coverage=float(made.accepted.mean()),
        risk=risk_of(*outcome) if outcome else None,
        mean_steps=float(made.step.mean() + 1),
        fitting_rows=len(split.fitting),
        checking_rows=len(checking),
        left_out=len(split.left_out),
        classes=by_class(checking.labels, *outcome) if outcome else (),
    )


def _checked(log: ProbeLog, score: str, goal: Goal, settings: Settings) -> Settings:
    settings.check_for(score)
    if not goal.early_exit:
        return settings
    if score == "consistency":
        raise InputError(
            "Shifted copies run after a sample's last step, so they rule out early exit."
        )
    if log.spec.steps < 2:
        raise InputError(f"{log} has only one step, so there is nothing to exit early from.")
    return replace(settings, copies=False)


def _fitting_fraction(score: str, log: ProbeLog, goal: Goal) -> float:
    """The fraction of the rows that fit the score and plan the rules."""
    kind = None if score == AUTO else score_class(score, log.spec)
    if kind is None or not kind.simple:
        return FITTING_FRACTION
    if goal.early_exit:
        return 0.25
    return 0.1 if goal.risk or kind.learns else 0.0


def mean_operations(log: ProbeLog) -> Array | None:
    """The mean synaptic operations in each step, if the log counts them."""
    total = np.zeros(log.spec.steps)
    for chunk in log.chunks(features=False):
        if chunk.operations is None:
            return None
        total += chunk.operations.sum(axis=0)
    return total / len(log)

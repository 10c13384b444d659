"""`calibrate`: from a log to a policy."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array, integers
from lava_reject.calibration.certified import certified_policy, refusal
from lava_reject.calibration.early_exit import plan_stopping
from lava_reject.calibration.rows import Rows, unseen_rows
from lava_reject.calibration.rules import Rules, Thresholds, threshold_for
from lava_reject.calibration.selection import fit_score
from lava_reject.data.dataset import row_span
from lava_reject.errors import InputError, NotCertifiableError
from lava_reject.files import PathLike, check_output
from lava_reject.logs import ProbeLog
from lava_reject.parallel import in_threads
from lava_reject.policy import Decisions, Policy
from lava_reject.risk.certificate import fewest_answers
from lava_reject.risk.outcome import ClassOutcome, by_class, risk_of
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import with_reference
from lava_reject.scores.registry import AUTO, score_class
from lava_reject.shares import parse_share

# The share of the rows that fits the score and plans the thresholds. The rest set or certify them.
_FITTING_SHARE, _SIMPLE_SHARE, _SIMPLE_EARLY_SHARE = 0.4, 0.1, 0.25
_MOST_FITTING_ROWS = 50_000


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
    coverage: float
    risk: float | None
    mean_steps: float
    fitting_rows: int
    checking_rows: int
    left_out: int
    classes: tuple[ClassOutcome, ...]


def calibrate(
    log: ProbeLog | PathLike,
    output: PathLike | None = None,
    *,
    risk: float | str | None = None,
    coverage: float | str | None = None,
    confidence: float | str = 0.95,
    score: str = AUTO,
    reference: ProbeLog | PathLike | None = None,
    early_exit: bool = False,
    max_loss: float | str = 0.02,
    rows: slice | str | Array | None = None,
    seed: int = 0,
    **settings: object,
) -> Calibration:
    """Make a policy that certifies a `risk`, or that answers a `coverage` with no promise.

    With `early_exit` it may decide at any step, and aims to give up at most `max_loss` of coverage
    for that. `rows` limits it to part of the log, and `settings` are further fields of `Settings`.
    Raises `NotCertifiableError`, and writes nothing, when no rule passes.
    """
    if (risk is None) == (coverage is None):
        raise InputError("Give either a risk, such as 1%, or a coverage, such as 90%.")
    if early_exit and risk is None:
        raise InputError(
            "Early exit trades steps against coverage at a fixed risk, so give a risk."
        )
    target = (
        parse_share("risk", risk)
        if coverage is None
        else parse_share("coverage", coverage, whole=True)
    )
    confidence, max_loss = parse_share("confidence", confidence), parse_share("max_loss", max_loss)
    options = Settings(seed, **settings)  # type: ignore[arg-type]
    log = ProbeLog.open(log)
    reference = None if reference is None else ProbeLog.open(reference)
    if output is not None:
        check_output(output, log.path, reference and reference.path)
    if early_exit and log.spec.steps < 2:
        raise InputError(f"{log} has only one step, so there is nothing to exit early from.")
    kind = None if score == AUTO else score_class(score, log.spec)
    learns = risk is not None or kind is None or kind.learns
    if learns:
        log.require_labels("certifying a risk" if risk is not None else f"fitting {score}")

    offered = _offered(rows, len(log))
    usable = Rows.shuffled(log, unseen_rows(log, offered, reference), seed)
    unit = "rows" if log.groups is None else "groups"
    share = _FITTING_SHARE
    if kind is not None and kind.simple:
        share = _SIMPLE_EARLY_SHARE if early_exit else _SIMPLE_SHARE
    if learns and usable.units < 2:
        if risk is None:
            raise InputError(f"Fitting {score} takes at least two {unit}, and {log} has one.")
        needed = fewest_answers(target, 1 - confidence) / (1 - share)
        raise NotCertifiableError(
            f"{refusal(target, confidence)}: it would take about {needed:,.0f} {unit}."
        )
    fitting, checking = usable[usable.rows < 0], usable
    if learns:
        fitting, checking = usable.split(min(round(share * len(usable)), _MOST_FITTING_ROWS))

    everything = Evidence(log)
    planning = with_reference(everything.take(fitting.rows), reference, options)
    name, fitted = fit_score(score, planning, fitting, options)
    used = log.ids[usable.rows] if reference is None else np.r_[log.ids[usable.rows], reference.ids]
    policy = Policy(
        name, fitted, np.inf, log.spec, used_ids=np.unique(used), operations=_operations(log)
    )
    if risk is None:
        policy = threshold_for(policy, everything.take(checking.rows), target)
    else:
        certifying = everything.take(checking.independent(log, seed).rows)
        rules: Rules = (
            plan_stopping(policy, planning, len(certifying), target, confidence, max_loss)
            if early_exit
            else Thresholds.plan(policy, planning)
        )
        policy = certified_policy(
            rules, planning, certifying, target, confidence, (usable.units, unit)
        )
    if output is not None:
        policy.save(output)
    return _summary(
        policy, everything.take(checking.rows), len(fitting), len(offered) - len(usable)
    )


def _offered(rows: slice | str | Array | None, total: int) -> Array:
    if rows is None or isinstance(rows, slice | str):
        return np.arange(total)[row_span(slice(None) if rows is None else rows, total)]
    return np.unique(integers("rows", rows, 0, total - 1, np.int64))


def _operations(log: ProbeLog) -> Array | None:
    """The mean synaptic operations in each step, if the log counts them."""
    total = np.zeros(log.spec.steps)
    for chunk in log.chunks(features=False):
        if chunk.operations is None:
            return None
        total += chunk.operations.sum(axis=0)
    return total / len(log)


def _summary(policy: Policy, checking: Evidence, fitting_rows: int, left_out: int) -> Calibration:
    parts = in_threads(policy.decide, checking.chunks(policy.uses_features))
    decisions, proof = Decisions.join(list(parts)), policy.certificate
    accepted, risk = decisions.accepted, None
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
        coverage=float(accepted.mean()),
        risk=risk,
        mean_steps=float(decisions.step.mean() + 1),
        fitting_rows=fitting_rows,
        checking_rows=len(checking),
        left_out=left_out,
        classes=classes,
    )

"""`evaluate`: apply a policy to a log."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.evaluation.fallback import (
    ChainCost,
    Classifier,
    ask,
    check_fallback,
    check_same_samples,
)
from lava_reject.evaluation.inputs import inputs_of
from lava_reject.logs import Log, ProbeLog, Traces
from lava_reject.monitoring.watch import Drift, Monitor
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.chain import Chain, Predictions, first_of, load_policy
from lava_reject.report.decisions_file import write_decisions
from lava_reject.risk.outcome import ClassOutcome, by_class, risk_of
from lava_reject.runtime.parallel import in_threads
from lava_reject.runtime.progress import progress
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output


@dataclass(frozen=True)
class Evaluation:
    """Coverage and steps are over all `samples`. `risk` and `classes` are over the `held_out` ones:
    those with a label that neither the policy nor the network's training has seen,
    from a group that the policy has not seen.

    `operations_saved` is the share of synaptic operations that early decisions spare. After an
    alarm of the `drift` watch, the certificate no longer applies. `drift_evidence` has each sign's
    evidence after each sample, with an alarm at 1.
    """

    decisions: Decisions
    samples: int
    held_out: int
    coverage: float
    risk: float | None
    risk_bound: float | None
    mean_steps: float
    steps: int
    operations_saved: float | None
    classes: tuple[ClassOutcome, ...]
    drift: Drift | None
    certificate_applies: bool
    fresh: Array  # Which samples are the `held_out` ones.
    drift_evidence: Array | None = None
    chain: ChainCost | None = None
    watched_samples: int = 0  # Those that are new to network and policy, and one of each group.

    @classmethod
    def of(
        cls,
        policy: Policy | Chain,
        decisions: Decisions,
        labels: Array | None,
        new: Array,
        drift: Drift | None,
        operations_saved: float | None = None,
        passed: Array | None = None,
    ) -> "Evaluation":
        """Without a count of the operations saved, the policy's mean for each step estimates it.

        `new` marks the samples that neither network nor policy has seen, and `passed` those that a
        chain passed on.
        """
        fresh = new & (labels is not None)
        truth = (decisions.label if labels is None else labels)[fresh]
        accepted, wrong = decisions.accepted[fresh], decisions.label[fresh] != truth
        first, cost = first_of(policy), None
        mean_steps = float(decisions.step.mean() + 1)
        if isinstance(policy, Chain) and passed is not None:
            cost, operations_saved = ChainCost.of(policy, float(passed.mean())), None
            mean_steps = cost.first_steps + (cost.fallback_steps or 0)
        elif operations_saved is None and first.operations is not None and first.operations.any():
            spent = first.operations.cumsum()
            operations_saved = float((1 - spent[decisions.step] / spent[-1]).mean())
        return cls(
            decisions=decisions,
            samples=len(decisions),
            held_out=int(fresh.sum()),
            coverage=float(decisions.accepted.mean()),
            risk=risk_of(accepted, wrong),
            risk_bound=policy.certificate.risk if policy.certificate else None,
            mean_steps=mean_steps,
            steps=first.spec.steps,
            operations_saved=operations_saved,
            classes=by_class(truth, accepted, wrong),
            drift=drift,
            certificate_applies=policy.certificate is not None and not (drift and drift.alarm),
            fresh=fresh,
            chain=cost,
        )


def evaluate(
    log: Log,
    policy: Policy | Chain | PathLike,
    *,
    fallback: Log | Classifier | None = None,
    data: Data | None = None,
    decisions: PathLike | None = None,
    names: bool = False,
    report: PathLike | None = None,
) -> Evaluation:
    """Decide on every row of a log, and watch it for drift.

    `decisions` names a CSV file to write, with class and file `names` if asked. `report` names an
    HTML page, which shows images if given the `data`. A chain needs its `fallback`: the second
    network's log of the same samples, or its function and the `data` for that.
    """
    log = ProbeLog.open(log)
    for output in filter(None, (decisions, report)):
        check_output(output, log.path, policy, fallback, data)
    if decisions and report and Path(decisions).resolve() == Path(report).resolve():
        raise InputError(f"{report} cannot hold both the decisions and the report.")
    whole = load_policy(policy)
    check_fallback(whole, fallback, "the second network's log of the same samples")
    loaded = first_of(whole)
    loaded.check(log.spec)
    second, trained_on = _second_stage(whole, fallback, data, log)

    def decide(traces: Traces) -> tuple[Decisions, Array, tuple[int, int]]:
        made, signs = loaded.assess(traces)
        if traces.operations is None:
            return made, signs, (0, 0)
        later = np.arange(log.spec.steps) > made.step[:, None]
        return made, signs, (traces.operations[later].sum(), traces.operations.sum())

    parts, operations = [], np.zeros(2, np.int64)
    new = log.identity.new_to(whole.seen, trained_on)
    watched = log.identity.one_of_each_group(new)
    monitor = Monitor(loaded.watch, log.first_row, keep=True, watched=watched)
    with progress("Deciding", len(log)) as advance:
        for made, signs, counts in in_threads(decide, log.chunks(features=loaded.reads_features)):
            parts.append(made)
            operations += counts
            monitor.observe(signs)
            advance(len(made))
    made, passed = Decisions.join(parts), None
    if isinstance(whole, Chain):
        passed = ~made.accepted
        made = whole.settle(made, second(np.flatnonzero(passed)))
    with write_decisions(
        decisions, log.first_row, log if names else None, passed is not None
    ) as append:
        append(made, passed)
    saved = float(operations[0] / operations[1]) if operations[1] else None
    result = Evaluation.of(whole, made, log.labels, new, monitor.drift, saved, passed)
    evidence = np.concatenate(monitor.history or [])
    result = replace(result, drift_evidence=evidence, watched_samples=int(watched.sum()))
    if report is not None:
        from lava_reject.report.reports import report_evaluation

        report_evaluation(report, log, whole, result, data)
    return result


def _second_stage(
    policy: Policy | Chain, fallback: Any, data: Data | None, log: ProbeLog
) -> tuple[Any, Array]:
    """What gives a chain's second opinions on rows; and which rows trained either network."""
    if isinstance(policy, Policy):
        return None, log.trained_on
    if policy.second is None:
        inputs = inputs_of(data, log)
        return lambda rows: ask(fallback, inputs, rows, log.spec.classes), log.trained_on
    other, stage = ProbeLog.open(fallback), policy.second
    check_same_samples(log, other)
    stage.check(other.spec)

    def opinions(rows: Array) -> Predictions:
        made = in_threads(stage.decide, other.chunks(rows, features=stage.uses_features))
        return Predictions.join(made)

    return opinions, log.trained_on | other.trained_on

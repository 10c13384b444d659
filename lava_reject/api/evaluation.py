"""`evaluate`: apply a policy to a log."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.files import PathLike, check_output
from lava_reject.logs import ProbeLog, Traces
from lava_reject.logs.identity import Identity
from lava_reject.parallel import in_threads
from lava_reject.policy import Decisions, Policy
from lava_reject.progress import progress
from lava_reject.report.decisions_file import write_decisions
from lava_reject.risk.outcome import ClassOutcome, by_class, risk_of


@dataclass(frozen=True)
class Evaluation:
    """Coverage and steps are over all `samples`. `risk` and `classes` are over the `held_out` ones:
    those with a label that neither the policy nor the network's training has seen,
    from a group that the policy has not seen.

    `operations_saved` is the share of synaptic operations that early decisions spare.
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

    @classmethod
    def of(
        cls,
        policy: Policy,
        decisions: Decisions,
        labels: Array | None,
        identity: Identity,
        trained_on: Array,
        operations_saved: float | None = None,
    ) -> "Evaluation":
        """Without a count of the operations saved, the policy's mean for each step estimates it."""
        fresh = ~np.any([trained_on, *map(identity.among, policy.seen)], axis=0) & (
            labels is not None
        )
        truth = (decisions.label if labels is None else labels)[fresh]
        accepted, wrong = decisions.accepted[fresh], decisions.label[fresh] != truth
        if operations_saved is None and policy.operations is not None and policy.operations.any():
            spent = policy.operations.cumsum()
            operations_saved = float((1 - spent[decisions.step] / spent[-1]).mean())
        return cls(
            decisions=decisions,
            samples=len(decisions),
            held_out=int(fresh.sum()),
            coverage=float(decisions.accepted.mean()),
            risk=risk_of(accepted, wrong),
            risk_bound=policy.certificate.risk if policy.certificate else None,
            mean_steps=float(decisions.step.mean() + 1),
            steps=policy.spec.steps,
            operations_saved=operations_saved,
            classes=by_class(truth, accepted, wrong),
        )


def evaluate(
    log: ProbeLog | PathLike, policy: Policy | PathLike, *, decisions: PathLike | None = None
) -> Evaluation:
    """Decide on every row of a log, and write the `decisions` to a CSV file if one is named."""
    log = ProbeLog.open(log)
    if decisions is not None:
        check_output(decisions, log.path, policy)
    loaded = Policy.load(policy)
    loaded.check(log.spec)

    def decide(traces: Traces) -> tuple[Decisions, tuple[int, int]]:
        made = loaded.decide(traces)
        if traces.operations is None:
            return made, (0, 0)
        later = np.arange(log.spec.steps) > made.step[:, None]
        return made, (traces.operations[later].sum(), traces.operations.sum())

    parts, operations = [], np.zeros(2, np.int64)
    with (
        write_decisions(decisions, log.first_row) as append,
        progress("Deciding", len(log)) as advance,
    ):
        for made, counts in in_threads(decide, log.chunks(features=loaded.uses_features)):
            parts.append(made)
            operations += counts
            append(made)
            advance(len(made))
    saved = float(operations[0] / operations[1]) if operations[1] else None
    return Evaluation.of(
        loaded, Decisions.join(parts), log.labels, log.identity, log.trained_on, saved
    )

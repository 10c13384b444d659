"""What `evaluate`, `run` and `drift` return."""

from dataclasses import dataclass

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.results import Result
from lava_reject.evaluation.fallback import ChainCost
from lava_reject.monitoring.audit import AuditResult
from lava_reject.monitoring.status import FEWEST_WATCHED, Status
from lava_reject.monitoring.watch import Drift, Watch
from lava_reject.policy import Decisions
from lava_reject.risk.outcome import ClassOutcome


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """How a policy did on some samples.

    Attributes:
        decisions: One for each of the `samples`.
        held_out: How many have a label, and are new to the policy and the network, as is their
            group. `fresh` marks them, and `risk` and `classes` count only them.
        coverage, mean_steps: Over all samples. The network has `steps`.
        overall_risk: The risk over all answers that have a label.
        risk_bound: The certified risk.
        certificate_status: `refuted`, `drifted`, `unchecked` or `consistent`; None with no
            certificate. `certificate_applies` only where it is `consistent`.
        audit: What the labels showed of the certificate.
        drift: The state of the drift watch, which had `watched_samples`.
        drift_evidence: Shaped (watched samples, signs), with an alarm at 1.
        in_order: Whether the rows were taken as a stream in time. If not, watch and audit took them
            shuffled, and an alarm is about all of them.
        operations_saved: The fraction of synaptic operations that early decisions spare.
        chain: For a chain, what its fallback was given and cost.
    """

    decisions: Decisions
    samples: int
    held_out: int
    coverage: float
    risk: float | None
    overall_risk: float | None
    risk_bound: float | None
    certificate_status: Status | None
    certificate_applies: bool
    mean_steps: float
    steps: int
    operations_saved: float | None
    classes: tuple[ClassOutcome, ...]
    audit: AuditResult | None
    drift: Drift | None
    watched_samples: int
    in_order: bool
    fresh: Array
    drift_evidence: Array
    chain: ChainCost | None


@dataclass(frozen=True, repr=False)
class DriftReport(Result):
    """`at` is the sample that raised the `alarm`, and `sign` is one of those `watched`.

    Of the `samples`, the watch had `watched_samples`. Unless `checked`, those are too few for the
    lack of an alarm to say anything.
    """

    alarm: bool
    at: int | None
    sign: str | None
    samples: int
    watched_samples: int
    checked: bool
    in_order: bool
    watched: tuple[str, ...]
    false_alarms: float

    @classmethod
    def of(cls, result: Evaluation, watch: Watch) -> "DriftReport":
        return cls(
            **vars(result.drift),
            samples=result.samples,
            watched_samples=result.watched_samples,
            checked=result.watched_samples >= FEWEST_WATCHED,
            in_order=result.in_order,
            watched=watch.names[: result.drift_evidence.shape[1]],
            false_alarms=watch.false_alarms,
        )

"""`drift`: whether a log is still like the one that a policy was calibrated on."""

from dataclasses import dataclass, replace

from lava_reject.api.evaluation import evaluate
from lava_reject.arguments.fractions import parse_fraction
from lava_reject.logs import Log
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.storage.files import PathLike


@dataclass(frozen=True)
class DriftReport:
    """`at` is the sample that raised the alarm, and `sign` is one of those `watched`.

    `watched_samples` are those that are new to network and policy, and one of each group.
    """

    alarm: bool
    at: int | None
    sign: str | None
    samples: int
    watched_samples: int
    watched: tuple[str, ...]
    false_alarms: float


def drift(
    log: Log,
    policy: Policy | Chain | PathLike,
    *,
    false_alarms: float | str | None = None,
) -> DriftReport:
    """Watch a log's samples in their order. It needs no labels.

    While they are like the calibration rows, the chance of an alarm is at most `false_alarms`,
    however long the log: by default, what the policy was calibrated with.
    """
    policy = first_of(load_policy(policy))
    if false_alarms is not None:
        watch = replace(policy.watch, false_alarms=parse_fraction("false_alarms", false_alarms))
        policy = replace(policy, watch=watch)
    result = evaluate(log, policy)
    assert result.drift is not None and result.drift_evidence is not None
    watched = policy.watch.names[: result.drift_evidence.shape[1]]
    return DriftReport(
        **vars(result.drift),
        samples=result.samples,
        watched_samples=result.watched_samples,
        watched=watched,
        false_alarms=policy.watch.false_alarms,
    )

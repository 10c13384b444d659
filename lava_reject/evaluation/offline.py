"""A policy on a recorded log."""

from collections.abc import Callable, Iterator

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Assessed
from lava_reject.errors import InputError
from lava_reject.evaluation.fallback import Fallback
from lava_reject.evaluation.results import Evaluation
from lava_reject.evaluation.stream import Listeners, Samples, Settled, Stream
from lava_reject.logs import ProbeLog, Traces
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of
from lava_reject.runtime.parallel import in_threads


def class_names(log: ProbeLog, policy: Policy | Chain) -> tuple[str, ...] | None:
    """Of the outputs. A log that names them otherwise than the policy has labels that mislead."""
    ours, theirs = first_of(policy).spec.class_names, log.spec.class_names
    if ours and theirs and [n.casefold() for n in ours] != [n.casefold() for n in theirs]:
        raise InputError(
            f"The policy's classes are {', '.join(ours)}, but those of {log} are "
            f"{', '.join(theirs)}. Record it with --class-names {','.join(ours)}."
        )
    return ours or theirs


def evaluate_log(
    log: ProbeLog,
    policy: Policy | Chain,
    spot_checks: Array | None = None,
    fallback: Fallback | None = None,
    reject_after_alarm: bool = False,
    on_settled: Callable[[Settled], None] | None = None,
) -> Evaluation:
    """Decide on every row, with any `spot_checks` in place of its labels."""
    first_of(policy).check(log.spec)
    known = log.trained_on, log.training_split, log.labels, log.first_row, log.file_names
    stream = Stream(
        policy, Samples(log.identity, *known, spot_checks), fallback, True, reject_after_alarm
    )
    operations = np.zeros(2, np.int64)  # Those that were spared, and all.

    def assess(traces: Traces) -> tuple[Assessed, tuple[int, int]]:
        made, signs = stream.decider.assess(traces)
        if traces.operations is None:
            return (made, signs), (0, 0)
        later = np.arange(log.spec.steps) > made.step[:, None]
        return (made, signs), (traces.operations[later].sum(), traces.operations.sum())

    def batches() -> Iterator[Assessed]:
        chunks = log.chunks(features=stream.decider.rule.reads_features)
        for batch, counts in in_threads(assess, chunks):
            operations[:] += counts
            yield batch

    stream.take(batches(), Listeners(on_settled))
    return stream.result(float(operations[0] / operations[1]) if operations[1] else None)

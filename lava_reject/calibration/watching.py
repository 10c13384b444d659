"""Gives a policy its drift watch."""

from dataclasses import replace

import numpy as np

from lava_reject.arrays import Array
from lava_reject.calibration.split import Split
from lava_reject.parallel import in_threads
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.watch import EARLY, NEIGHBOURS, Watch
from lava_reject.scores import Evidence
from lava_reject.scores.neighbours.reference import Reference


def decisions_on(policy: Policy, evidence: Evidence) -> Decisions:
    """The policy's decisions on rows of a log, from the measures that it has already taken."""
    if policy.early is None:
        return policy.conclude(evidence)
    return Decisions.join(list(in_threads(policy.decide, evidence.chunks(policy.uses_features))))


def with_watch(
    policy: Policy,
    evidence: Evidence,
    split: Split,
    decisions: Decisions,
    reference: Reference | None,
    false_alarms: float,
    seed: int,
) -> Policy:
    """`evidence` is the whole log's, and `decisions` are those on its checking rows."""
    watch = Watch(false_alarms=false_alarms, seed=seed)
    pooled = split.certifying.rows
    if policy.early is not None:
        watch = replace(watch, names=EARLY)
    elif reference is not None:
        watch, scaling = replace(watch, names=NEIGHBOURS, reference=reference), split.fitting.rows
        if not len(scaling):  # The rows that set the scales must stay out of the pool.
            scaling, pooled = pooled[::5], np.delete(pooled, np.s_[::5])
        seen = evidence.take(scaling)
        made = policy.conclude(seen)
        watch = watch.scaled_on(watch.raw_signs(made, seen), made.label, policy.spec.classes)
    places: Array = split.checking.rows.searchsorted(pooled)
    signs = watch.signs(decisions.take(places), evidence.take(pooled))
    return replace(policy, watch=watch.pooling(signs))

"""Gives a policy its drift watch."""

from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.split import Split
from lava_reject.monitoring.watch import EARLY, NEIGHBOURS, Watch
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.signs import raw_signs, signs_of
from lava_reject.runtime.parallel import in_threads
from lava_reject.scores import Evidence, Settings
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
    # As in a stream, only the first row of each group counts.
    pooled = split.checking.rows[np.sort(np.unique(split.checking.groups, return_index=True)[1])]
    if policy.early is not None:
        watch = replace(watch, names=EARLY)
    elif reference is not None:
        watch, scaling = replace(watch, names=NEIGHBOURS, reference=reference), split.fitting.rows
        if not len(scaling):  # The rows that set the scales must stay out of the pool.
            scaling, pooled = pooled[::5], np.delete(pooled, np.s_[::5])
        seen = evidence.take(scaling)
        made = policy.conclude(seen)
        watch = watch.scaled_on(raw_signs(watch, made, seen), made.label, policy.spec.classes)
    places: Array = split.checking.rows.searchsorted(pooled)
    signs = signs_of(watch, decisions.take(places), evidence.take(pooled))
    return replace(policy, watch=watch.pooling(signs))


def neighbours_to_watch(
    policy: Policy, planning: Evidence, settings: Settings, wanted: bool
) -> Reference | None:
    """A score that was named to be cheap gets no watch that needs features, unless it is `wanted`.

    Nor does early exit, which decides before the features are complete.
    """
    possible = settings.features and policy.spec.features and policy.early is None
    if possible and (wanted or policy.uses_features) and planning.reference:
        return planning.reference()
    return None

"""Gives a policy its drift watch."""

from dataclasses import replace

import numpy as np

from lava_reject.calibration.split import Split
from lava_reject.monitoring.watch import EARLY, NEIGHBOURS, Watch
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.signs import raw_signs, signs_of
from lava_reject.runtime.parallel import in_threads
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import FittingEvidence, Reference

_MOST_POOLED = 20_000


def decisions_on(policy: Policy, evidence: Evidence) -> Decisions:
    """The policy's decisions on rows of a log, from the measures that it has already taken."""
    if policy.early is None:
        return policy.conclude(evidence)
    chunks = evidence.chunks(policy.uses_features)
    return Decisions.join(list(in_threads(policy.decide, chunks)))


def with_watch(
    policy: Policy,
    evidence: Evidence,
    split: Split,
    decisions: Decisions,
    reference: Reference | None,
    watch: Watch,
) -> Policy:
    """`evidence` is the whole log's, and `decisions` are those on its checking rows."""
    pooled = np.sort(np.random.default_rng(watch.seed).permutation(split.pooled)[:_MOST_POOLED])
    if policy.early is not None:
        watch = replace(watch, names=EARLY)
    elif reference is not None:
        watch, scaling = replace(watch, names=NEIGHBOURS, reference=reference), split.fitting.rows
        if not len(scaling):  # The rows that set the scales must stay out of the pool.
            scaling, pooled = pooled[::5], np.delete(pooled, np.s_[::5])
        seen = evidence.take(scaling)
        made = policy.conclude(seen)
        watch = watch.scaled_on(raw_signs(watch, made, seen), made.label, policy.spec.classes)
    checked = np.isin(pooled, split.checking.rows)
    made = decisions.take(split.checking.rows.searchsorted(pooled[checked]))
    signs = signs_of(watch, made, evidence.take(pooled[checked]))
    if len(others := evidence.take(pooled[~checked])):
        signs = np.r_[signs, signs_of(watch, decisions_on(policy, others), others)]
    return replace(policy, watch=replace(watch, pool=signs.clip(-1e38, 1e38).astype(np.float32)))


def neighbours_to_watch(
    policy: Policy, planning: FittingEvidence, settings: Settings, wanted: bool
) -> Reference | None:
    """A score that was named to be cheap gets no watch that needs features, unless it is `wanted`.

    Nor does early exit, which decides before the features are complete.
    """
    possible = settings.features and policy.spec.features and policy.early is None
    possible = possible and (len(planning) > 0 or planning.reference_prior is not None)
    return planning.reference() if possible and (wanted or policy.uses_features) else None

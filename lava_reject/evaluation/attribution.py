"""What weighed most in one decision, and which reference samples are nearest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from lava_reject.logs import ProbeLog, Traces
from lava_reject.policy import Decision, Policy
from lava_reject.scores import Evidence
from lava_reject.scores.fused import Fused
from lava_reject.scores.trajectory import column_names

_NEIGHBOURS, _BARS, _USUAL_ROWS = 7, 8, 2000


@dataclass(frozen=True)
class Neighbour:
    """`row` is its place in the reference's data, if the policy knows it."""

    label: int
    distance: float
    row: int | None


def attribute(
    policy: Policy, log: ProbeLog, traces: Traces, decision: Decision
) -> tuple[str, dict[str, float]]:
    """Each column's pull on the log-odds, against a usual sample; or else the label's leads."""
    score, early, step = policy.score, policy.early, decision.step
    others = Evidence(log).take(np.arange(0, len(log), -(-len(log) // _USUAL_ROWS)))
    if early is not None and step < policy.spec.steps - 1:
        usual = np.concatenate([early.columns(c, step) for c in others.chunks()])
        own = early.columns(traces, step)
        model = (early.right_models if decision.accepted else early.accept_models)[step]
        names = column_names(policy.spec) + ["the predicted class"] * policy.spec.classes
        names += ["second opinion"] * (early.prefix_classifier is not None)
        pulls = model[:-1] * (own[0] - np.nanmean(np.r_[usual, own], axis=0))
    elif isinstance(score, Fused):
        usual = (
            score.usual
            if score.usual is not None
            else score.columns(Evidence(next(others.chunks(True)))).mean(axis=0)
        )
        names = score.column_names(policy.spec)
        pulls = score.weights[:-1] * (score.columns(Evidence(traces))[0] - usual)
    else:
        last = traces.potentials[0, -1].astype(float)
        rivals = [k for k in np.argsort(-last).tolist() if k != decision.label][:_BARS]
        leads = {f"over {log.class_name(k)[:30]}": last[decision.label] - last[k] for k in rivals}
        return f"The label's lead at the last step ({policy.name} has no weights to show)", leads
    totals: dict[str, float] = defaultdict(float)
    for name, pull in zip(names, pulls.tolist(), strict=True):
        totals[name] += pull
    ranked = sorted(totals.items(), key=lambda item: -abs(item[1]))[:_BARS]
    return "Log-odds, against a usual sample", dict(ranked)


def nearest_members(
    policy: Policy, log: ProbeLog, traces: Traces, row: int
) -> tuple[tuple[Neighbour, ...], list[Any]]:
    """The nearest, without the sample itself; and the input hashes of the sample and of those."""
    ids = [None if log.input_ids is None else log.input_ids[row]]
    reference = getattr(policy.score, "reference", policy.watch.reference)
    if reference is None or (reference.reads_features and traces.features is None):
        return (), ids
    found: list[Neighbour] = []
    for distance, place in zip(
        *(part[0] for part in reference.nearest(traces, _NEIGHBOURS + 1)), strict=True
    ):
        own = None if reference.ids is None else reference.ids[place]
        if place >= 0 and len(found) < _NEIGHBOURS and (own is None or own != ids[0]):
            at = None if reference.rows is None else int(reference.rows[place])
            found.append(Neighbour(int(reference.labels[place]), float(distance), at))
            ids.append(own)
    return tuple(found), ids

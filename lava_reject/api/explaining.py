"""`explain`: a picture of one decision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import check_integer
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.evaluation.inputs import find_images
from lava_reject.logs import Log, ProbeLog, Traces
from lava_reject.policy import Decision, Policy, Reason
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.report.explanation import Portrait, plot_decision
from lava_reject.scores import Evidence
from lava_reject.scores.fused import Fused
from lava_reject.scores.trajectory import column_names
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output

_NEIGHBOURS, _BARS, _USUAL_ROWS = 7, 8, 2000
_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@dataclass(frozen=True)
class Neighbour:
    """`row` is its place in the reference's data, if the policy knows it."""

    label: int
    distance: float
    row: int | None


@dataclass(frozen=True)
class Explanation:
    """`evidence` has the weightiest reasons first, in `unit`; positive ones are for the label."""

    file: Path
    sample: int
    decision: Decision
    true_label: int | None
    unit: str
    evidence: dict[str, float]
    neighbours: tuple[Neighbour, ...]
    images: int
    passed_on: bool = False  # Whether a chain leaves the last word to its fallback.


def explain(
    log: Log,
    policy: Policy | Chain | PathLike,
    sample: int,
    output: PathLike,
    *,
    data: Data | Sequence[Data] | None = None,
) -> Explanation:
    """Draw a decision: the potentials, the evidence, and the nearest reference samples.

    `sample` counts as in the decisions file. Images are sought in `data`, which may list the
    sample's data and the reference's. For a chain, it is the first stage's decision.
    """
    log = ProbeLog.open(log)
    check_output(output, log.path, policy, *(data if isinstance(data, list | tuple) else [data]))
    if Path(output).suffix.lower() not in _FORMATS:
        raise InputError(f"{output} must end in one of {', '.join(_FORMATS)}.")
    made = first_of(whole := load_policy(policy))
    check_integer("sample", sample, log.first_row, log.first_row + len(log) - 1)
    row = sample - log.first_row
    traces = log.read(slice(row, row + 1))
    decision, truth = made.decide(traces)[0], None if log.labels is None else int(log.labels[row])
    unit, evidence = _evidence(made, log, traces, decision)
    neighbours, ids = _neighbours(made, log, traces, row)
    rows = [sample, *(one.row for one in neighbours)]
    images = find_images(data, log, rows, ids)
    portraits = [Portrait(f"sample {sample:,}", None, images[0])] + [
        Portrait(
            log.class_name(one.label)[:16],
            one.label == decision.label,
            image,
        )
        for one, image in zip(neighbours, images[1:], strict=True)
    ]
    names = [log.class_name(label) for label in range(log.spec.classes)]
    headline = _headline(made, decision, sample, names, truth)
    if passed := isinstance(whole, Chain) and not decision.accepted:
        headline += " So the chain passes it to its fallback."
    plot_decision(
        headline, traces.potentials[0], names, decision.label, decision.step, (unit, evidence),
        portraits, output,
    )  # fmt: skip
    shown = sum(image is not None for image in images)
    return Explanation(
        Path(output), sample, decision, truth, unit, evidence, neighbours, shown, passed
    )


def _headline(
    policy: Policy, decision: Decision, sample: int, names: list[str], truth: int | None
) -> str:
    label, steps = names[decision.label], f"after {decision.step + 1} of {policy.spec.steps} steps"
    verdict = f"answered {label}" if decision.accepted else f"rejected, leaning to {label},"
    why = (
        f"Its confidence is {decision.confidence:.4g}, and an answer takes {policy.threshold:.4g}."
    )
    if decision.reason == Reason.SILENT:
        why = "Nothing reached the readout."
    elif decision.reason in (Reason.CONFIDENT_EARLY, Reason.UNSURE_EARLY):
        why = (
            "It was safe enough by then." if decision.accepted else "Waiting held too little hope."
        )
    known = "" if truth is None else f" Its true class is {names[truth]}."
    return f"Sample {sample:,}: {verdict} {steps}.{known}\n{why}"


def _evidence(
    policy: Policy, log: ProbeLog, traces: Traces, decision: Decision
) -> tuple[str, dict[str, float]]:
    """Each column's pull on the log-odds, against a usual sample; or else the label's leads."""
    score, early, step = policy.score, policy.early, decision.step
    others = Evidence(log).take(np.arange(0, len(log), -(-len(log) // _USUAL_ROWS)))
    if early is not None and step < policy.spec.steps - 1:
        usual = np.concatenate([early.columns(c, step) for c in others.chunks()])
        own = early.columns(traces, step)
        model = (early.safety if decision.accepted else early.hope)[step]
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


def _neighbours(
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

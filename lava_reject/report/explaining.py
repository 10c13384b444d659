"""One decision, explained and drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lava_reject.arguments.arrays import check_integer
from lava_reject.arguments.results import Result
from lava_reject.errors import InputError
from lava_reject.evaluation.attribution import Neighbour, attribute, nearest_members
from lava_reject.evaluation.inputs import find_images
from lava_reject.logs import ProbeLog
from lava_reject.policy import Decision, Policy, Reason
from lava_reject.policy.chain import Chain, first_of
from lava_reject.report.decision_plot import Portrait, plot_decision
from lava_reject.storage.files import PathLike

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@dataclass(frozen=True, repr=False)
class Explanation(Result):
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


def explain_sample(
    log: ProbeLog, policy: Policy | Chain, sample: int, output: PathLike, data: Any
) -> Explanation:
    """Draw it in `output`, with any images that are found in `data`."""
    if Path(output).suffix.lower() not in _FORMATS:
        raise InputError(f"{output} must end in one of {', '.join(_FORMATS)}.")
    made = first_of(policy)
    check_integer("sample", sample, log.first_row, log.first_row + len(log) - 1)
    row = sample - log.first_row
    traces = log.read(slice(row, row + 1))
    decision, truth = made.decide(traces)[0], None if log.labels is None else int(log.labels[row])
    unit, evidence = attribute(made, log, traces, decision)
    neighbours, ids = nearest_members(made, log, traces, row)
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
    if passed := isinstance(policy, Chain) and not decision.accepted:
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
            "It was sure enough by then." if decision.accepted else "An answer had become unlikely."
        )
    known = "" if truth is None else f" Its true class is {names[truth]}."
    return f"Sample {sample:,}: {verdict} {steps}.{known}\n{why}"

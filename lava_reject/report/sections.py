"""The sections of the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lava_reject.arguments.arrays import Array
from lava_reject.data.pictures import picture
from lava_reject.evaluation.results import DriftReport
from lava_reject.evaluation.tables import Table, share
from lava_reject.evaluation.verdict import drift_verdict
from lava_reject.logs import ProbeLog
from lava_reject.policy import Decisions
from lava_reject.report.page import Picture, Section
from lava_reject.report.plots import Curves, draw_curves, heat_maps, panels
from lava_reject.risk.outcome import ClassOutcome

_MISTAKES, _CLASSES, _POINTS = 12, 100, 600


def curves(
    scores: Curves, rows: str, point: tuple[float, float] | None, bound: float | None
) -> Section:
    """`point` is the policy's coverage and risk."""
    figure, (axes,) = panels(1, 5.2, 4.0)
    draw_curves(axes, scores, bands=True)
    if bound is not None:
        axes.axhline(bound, color="black", linestyle=":", linewidth=1, label="certified risk")
    if point is not None:
        axes.plot(*point, "o", color="black", clip_on=False, zorder=5, label="this policy")
    axes.set_ylim(0, max(axes.get_ylim()[1], 1.2 * (bound or 0), 1.1 * (point or (0, 0))[1]))
    axes.legend(frameon=False, loc="upper left")
    text = (
        f"Answering fewer samples makes fewer of the answers wrong; a lower curve is better. These "
        f"are on {rows}. Each band is an exact 95% interval at that coverage."
    )
    return Section(
        "Risk against coverage", text, [Picture.of_figure(figure, "Risk-coverage curves")]
    )


def score_table(table: Table) -> Section:
    text = "AURC is the mean risk over all coverages. Areas are x 1000, and lower is better."
    return Section("Scores", text, table=table)


def filters(scores: Mapping[str, Any]) -> Section | None:
    """The heat map of each score that has a filter."""
    pictures = [
        Picture.of_figure(
            heat_maps({name: score.filter}, score.uses_ranks), f"The filter of {name}"
        )
        for name, score in scores.items()
        if hasattr(score, "filter")
    ]
    text = (
        "The weights that NGOpt found. In a rank filter, red marks changes of class that count "
        "against a sample. In the time filter, red marks probabilities that count for it."
    )
    return Section("Filters", text, pictures) if pictures else None


def classes(log: ProbeLog, outcomes: Sequence[ClassOutcome], text: str) -> Section | None:
    if len(outcomes) > _CLASSES:
        outcomes = sorted(outcomes, key=lambda one: -(one.risk or 0))[:_CLASSES]
        text += f" These are the {_CLASSES} with the highest risk."
    rows = [
        (
            log.class_name(one.label) if one.label >= 0 else "unknown",
            f"{one.samples:,}",
            share(one.coverage),
            share(one.risk),
        )
        for one in outcomes
    ]
    table = Table("Results for each class", ("True class", "Samples", "Answered", "Wrong"), rows)
    return Section("Each class", text, table=table) if rows else None


def times(decisions: Decisions, steps: int) -> Section:
    taken = decisions.step + 1
    if (taken == taken[0]).all():
        text = (
            f"Every sample is decided after {taken[0]:,} steps. With --early-exit, most need fewer."
        )
        return Section("Decision times", text)
    figure, (axes,) = panels(1, 5.2, 3.0)
    edges = np.linspace(0, taken.max(), min(taken.max(), 50) + 1) + 0.5
    parts = [taken[decisions.accepted], taken[~decisions.accepted]]
    weights = [np.full(len(part), 1 / len(taken)) for part in parts]
    axes.hist(
        parts, edges, weights=weights, stacked=True, rwidth=0.85, label=["answered", "rejected"]
    )
    axes.set(xlabel="Steps taken", ylabel="Share of samples")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    text = f"Half of the samples are decided within {np.median(taken):.0f} of the {steps:,} steps."
    return Section(
        "Decision times", text, [Picture.of_figure(figure, "A histogram of steps taken")]
    )


def drift(found: DriftReport, evidence: Array) -> Section:
    figure, (axes,) = panels(1, 5.2, 3.5)
    starts = np.arange(0, len(evidence), -(-len(evidence) // _POINTS))
    for name, peaks in zip(found.watched, np.maximum.reduceat(evidence, starts).T, strict=True):
        axes.plot(starts, peaks.clip(max=1.7), linewidth=1.2, label=name)
    axes.axhline(1, color="#b3380c", linestyle=":", label="alarm")
    order = "Samples watched" + ", shuffled" * (not found.in_order)
    axes.set(xlabel=order, ylabel="Evidence of a change", ylim=(-0.35, 1.6))
    figure.legend(frameon=False, fontsize=8, loc="outside lower center", ncols=3)
    text = " ".join(drift_verdict(found))
    return Section("Drift", text, [Picture.of_figure(figure, "Evidence of drift along the stream")])


def mistakes(log: ProbeLog, decisions: Decisions, eligible: Array, inputs: Array | None) -> Section:
    """The surest wrong answers among the `eligible` rows."""
    assert log.labels is not None
    wrong = np.flatnonzero(eligible & decisions.accepted & (decisions.label != log.labels))
    files, rows = log.file_names, []
    for row in wrong[np.argsort(-decisions.confidence[wrong], kind="stable")][:_MISTAKES].tolist():
        made = decisions[row]
        cells: dict[str, Any] = {"Sample": f"{log.first_row + row:,}"}
        if inputs is not None and (pixels := picture(inputs[row])) is not None:
            cells["Input"] = Picture.of_pixels(pixels, f"Sample {cells['Sample']}")
        cells |= {"True": log.class_name(log.labels[row]), "Answer": log.class_name(made.label)}
        cells["Confidence"] = f"{made.confidence:.4g}"
        rows.append(cells | ({} if files is None else {"File": files[row]}))
    title = "The most confident mistakes"
    if not rows:
        return Section(title, "No answer was wrong.")
    text = f"The surest {len(rows)} of {len(wrong):,} wrong answers; explain draws any one."
    return Section(
        title, text, table=Table(title, list(rows[0]), [list(row.values()) for row in rows])
    )

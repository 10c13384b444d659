"""Risk-coverage curves and filter heat maps. They need no display, and leave pyplot alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import betaincinv

from lava_reject.arguments.arrays import Array
from lava_reject.risk import RiskCoverage
from lava_reject.storage.files import PathLike
from lava_reject.storage.writing import atomic

Curves = Mapping[str, Sequence[RiskCoverage]]
_COVERAGE = np.linspace(0.01, 1, 199)


def panels(count: int = 1, width: float = 5.0, height: float = 3.6) -> tuple[Figure, Any]:
    """A figure, and its row of axes."""
    figure = Figure(figsize=(width * count, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def draw_curves(axes: Any, curves: Curves, bands: bool = False) -> None:
    """Each score's curve over its folds together; with `bands`, exact 95% intervals."""
    for number, (name, folds) in enumerate(curves.items()):
        each = [np.ceil(_COVERAGE * fold.samples).astype(int) for fold in folds]
        kept = np.sum(each, axis=0)
        errors = np.sum([fold.errors_at(n) for fold, n in zip(folds, each, strict=True)], axis=0)
        colour, dashes = colormaps["tab10"](number % 10), "-" if number < 10 else "--"
        axes.plot(_COVERAGE, errors / kept, dashes, label=name, linewidth=1.6, color=colour)
        if bands:
            low = np.nan_to_num(betaincinv(errors, kept - errors + 1, 0.025))
            high = np.nan_to_num(betaincinv(errors + 1, kept - errors, 0.975), nan=1)
            axes.fill_between(_COVERAGE, low, high, color=colour, alpha=0.13, linewidth=0)
    most = max(line.get_ydata()[_COVERAGE >= 0.05].max() for line in axes.lines)
    axes.set(
        xlabel="Coverage: share of samples answered", xlim=(0, 1), ylim=(0, 1.2 * most or 0.01)
    )
    axes.set_ylabel("Risk: share of answers that are wrong")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)


def plot_curves(titled: Mapping[str, Curves], path: PathLike) -> None:
    """One panel for each title."""
    figure, all_axes = panels(len(titled), 6.4, 4.6)
    for axes, (title, curves) in zip(all_axes, titled.items(), strict=True):
        draw_curves(axes, curves)
        axes.set_title(title)
    top = max(axes.get_ylim()[1] for axes in all_axes)
    for axes in all_axes:
        axes.set_ylim(0, top)
    all_axes[0].legend(frameon=False, loc="upper left")
    save(figure, path)


def heat_maps(filters: Mapping[str, Array], ranks: bool) -> Figure:
    """Filters F. Red is against a sample in a filter of `ranks`, and for it in a time filter."""
    figure, all_axes = panels(len(filters), 5.4, 4.2)
    for axes, (title, weights) in zip(all_axes, filters.items(), strict=True):
        rows, columns = weights.shape
        scaled = weights / (np.abs(weights).max() or 1)
        image = axes.imshow(scaled, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axes.set(title=title, ylabel="Steps before the last" if ranks else "Time bin")
        axes.set_xlabel("Rank of the neuron" if ranks else "Rank of the class at the last step")
        axes.set_xticks(range(columns), map(str, range(1, columns + 1)))
        axes.set_yticks(range(rows), map(str, range(rows)[::-1] if ranks else range(1, rows + 1)))
    figure.colorbar(image, ax=all_axes, label="Weight, over the largest")
    return figure


def save(figure: Figure, path: PathLike) -> None:
    """Atomically, in the format that the ending names. Its mark lets a later command replace it."""
    kind, maker = Path(path).suffix[1:].lower() or "png", "made by lava_reject"
    mark: Any = {"metadata": {"Creator": maker}}
    if kind in ("jpg", "jpeg"):
        mark = {"pil_kwargs": {"comment": maker}}
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=130, format=kind, **mark)

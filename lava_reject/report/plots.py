"""Risk-coverage curves and filter heat maps. They need no display, and leave pyplot alone."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lava_reject.arrays import Array
from lava_reject.files import PathLike, atomic
from lava_reject.risk import RiskCoverage

Curves = Mapping[str, Sequence[RiskCoverage]]


def plot_curves(panels: Mapping[str, Curves], path: PathLike) -> None:
    """One panel for each title, with each score's mean curve over its folds."""
    figure = Figure(figsize=(6.4 * len(panels), 4.6), layout="constrained")
    coverage = np.linspace(0.01, 1, 199)
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for number, (name, folds) in enumerate(curves.items()):
            risks = [fold.risk_at(np.ceil(coverage * fold.samples).astype(int)) for fold in folds]
            style = {
                "color": colormaps["tab10"](number % 10),
                "linestyle": "-" if number < 10 else "--",
            }
            axes.plot(coverage, np.mean(risks, axis=0), label=name, linewidth=1.6, **style)
        axes.set(title=title, xlabel="Coverage: share of samples answered", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
    all_axes[0].set_ylim(bottom=0)
    all_axes[0].set_ylabel("Risk: share of answers that are wrong")
    all_axes[0].legend(frameon=False, loc="upper left")
    _save(figure, path)


def plot_filters(filters: Mapping[str, Array], path: PathLike) -> None:
    """A heat map of each rank filter F. Red marks changes that count against a sample."""
    _save(_heat_maps(filters, "Rank of the neuron", "Steps before the last", -1), path)


def plot_time_filter(weights: Array, title: str, path: PathLike) -> None:
    """A heat map of the time filter F. Red marks probabilities that count for a sample."""
    _save(_heat_maps({title: weights}, "Rank of the class at the last step", "Time bin", 1), path)


def _heat_maps(filters: Mapping[str, Array], across: str, down: str, sense: int) -> Figure:
    """Rows are numbered from 1 at the top, or with a negative `sense` from 0 at the bottom."""
    figure = Figure(figsize=(5.2 * len(filters) + 0.8, 4.4), layout="constrained")
    all_axes = figure.subplots(1, len(filters), squeeze=False)[0]
    for axes, (title, weights) in zip(all_axes, filters.items(), strict=True):
        rows, columns = weights.shape
        scaled = weights / (np.abs(weights).max() or 1)
        image = axes.imshow(scaled, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axes.set(title=title, xlabel=across, ylabel=down)
        axes.set_xticks(range(columns), map(str, range(1, columns + 1)))
        axes.set_yticks(range(rows), map(str, (np.arange(rows) + (sense > 0))[::sense]))
    figure.colorbar(image, ax=all_axes, label="Weight, over the largest")
    return figure


def _save(figure: Figure, path: PathLike) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=130)

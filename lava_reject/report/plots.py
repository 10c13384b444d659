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
    figure = Figure(figsize=(5.2 * len(filters), 4.4), layout="constrained")
    all_axes = figure.subplots(1, len(filters), squeeze=False)[0]
    for axes, (title, weights) in zip(all_axes, filters.items(), strict=True):
        steps, ranks = weights.shape
        scaled = weights / (np.abs(weights).max() or 1)
        image = axes.imshow(
            scaled, cmap="RdBu_r", vmin=-1, vmax=1, extent=(0.5, ranks + 0.5, -0.5, steps - 0.5)
        )
        axes.set(title=title, xlabel="Rank of the neuron", ylabel="Steps before the last")
        axes.set(xticks=range(1, ranks + 1), yticks=range(steps))
    figure.colorbar(image, ax=all_axes, label="Weight, over the largest")
    _save(figure, path)


def _save(figure: Figure, path: PathLike) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=130)

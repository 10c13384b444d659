"""The picture of one decision."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lava_reject.arguments.arrays import Array
from lava_reject.report.plots import save
from lava_reject.storage.files import PathLike

_FOR, _AGAINST, _REST = "#1f77b4", "#d9651f", "#b9bec4"


@dataclass(frozen=True)
class Portrait:
    """A sample in the bottom row. It `agrees` if its class is the label."""

    caption: str
    agrees: bool | None
    image: Array | None


def plot_decision(
    headline: str,
    potentials: Array,
    names: list[str],
    label: int,
    step: int,
    evidence: tuple[str, dict[str, float]],
    portraits: list[Portrait],
    path: PathLike,
) -> None:
    """`evidence` is what its bars measure, and their lengths by name."""
    with rc_context({"text.parse_math": False}):  # A class may have dollar signs in its name.
        figure = Figure(figsize=(11, 7), layout="constrained")
        figure.suptitle(
            "\n".join(textwrap.fill(line, 110) for line in headline.splitlines()), fontsize=13
        )
        top, bottom = figure.subfigures(2, 1, height_ratios=(7, 3))
        left, right = top.subplots(1, 2)
        _potentials(left, potentials, names, label, step)
        title, bars = evidence
        right.barh(
            list(bars)[::-1],
            list(bars.values())[::-1],
            color=[_FOR if v > 0 else _AGAINST for v in bars.values()][::-1],
        )
        right.axvline(0, color="black", linewidth=0.8)
        right.set(title="What weighed most", xlabel=title)
        _portraits(bottom, portraits)
        save(figure, path)


def _potentials(axes: Any, potentials: Array, names: list[str], label: int, step: int) -> None:
    potentials = potentials - potentials.mean(axis=1, keepdims=True)
    rival = next(int(k) for k in np.argsort(-potentials[step]) if k != label)
    marker = "o" if len(potentials) == 1 else None
    axes.plot(potentials, color=_REST, linewidth=0.8, marker=marker)
    for shown, colour, role in ((label, _FOR, "label"), (rival, _AGAINST, "nearest rival")):
        legend = f"{role}: {textwrap.shorten(names[shown], 30, placeholder='…')}"
        axes.plot(potentials[:, shown], color=colour, linewidth=2.2, marker=marker, label=legend)
    axes.axvline(step, color="black", linestyle=":", label="decision")
    axes.set(title="Each class's potential, less their mean", xlabel="Step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _portraits(figure: Any, portraits: list[Portrait]) -> None:
    many = len(portraits) > 1
    figure.suptitle(
        "The sample, and its nearest in the reference" if many else "The policy has no reference"
    )
    for axes, one in zip(
        figure.subplots(1, len(portraits), squeeze=False)[0], portraits, strict=True
    ):
        axes.set(xticks=[], yticks=[], box_aspect=1)
        axes.set_title(one.caption, fontsize=10)
        for spine in axes.spines.values():
            spine.set(linewidth=3, color={None: "black", True: _FOR, False: _AGAINST}[one.agrees])
        if one.image is None:
            axes.text(0.5, 0.5, "no image", ha="center", color="grey", transform=axes.transAxes)
        else:
            axes.imshow(one.image, cmap="gray", vmin=0, vmax=255)

"""Draws docs/risk-coverage.png, from the shipped digits alone."""

import tempfile
from pathlib import Path

import lava_reject as lr
from lava_reject.report.plots import draw_curves, panels, save

NAMES = {
    "softmax": "softmax",
    "rank-filter-monotone": "rank-filter-monotone",
    "margin": "margin",
    "auto": "auto (the default)",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        log = lr.record("dcsnn-mnist", "mnist:test", Path(folder, "log.h5")).log
        scores = lr.compare(log, scores=list(NAMES)).scores
    figure, (axes,) = panels(1, 6.0, 3.0)
    draw_curves(axes, {NAMES[n]: [fold.held_out for fold in s.folds] for n, s in scores.items()})
    axes.set_title("dcsnn-mnist on held-out digits")
    axes.legend(frameon=False, loc="upper left")
    save(figure, Path(__file__).parents[1] / "docs/risk-coverage.png")

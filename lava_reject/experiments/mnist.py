"""Experiment 1 of Yumoto and Hagiwara (2023): Table III, Fig. 5 and Fig. 6."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lava_reject.api.calibration import calibrate
from lava_reject.api.comparison import compare
from lava_reject.api.evaluation import evaluate
from lava_reject.api.recording import record
from lava_reject.api.running import run
from lava_reject.arguments.defaults import BUDGET
from lava_reject.arguments.results import Result
from lava_reject.data import Data, load_images
from lava_reject.evaluation.cross_validation import ScoreResult
from lava_reject.evaluation.results import Evaluation
from lava_reject.evaluation.tables import Table, write_tables
from lava_reject.experiments.demonstration import (
    NETWORK,
    PAPER_SCORES,
    check_files,
    hold_out,
    live_target,
    plot_fitted_filters,
)
from lava_reject.report.plots import plot_curves

LIVE_SCORE = "rank-filter-monotone"
Spread = tuple[float, float]  # The mean over five folds, and the standard deviation.

# RC area x 1000 on the paper's training and test folds.
_TABLE_III: dict[str, tuple[Spread, Spread]] = {
    "softmax": ((7.809, 0.925), (8.042, 3.806)),
    "square": ((8.552, 0.877), (8.914, 3.652)),
    "triangle": ((7.048, 0.642), (7.511, 2.781)),
    "rank-filter": ((4.879, 0.720), (9.106, 3.559)),
    "rank-filter-monotone": ((7.157, 0.724), (7.383, 3.253)),
}


@dataclass(frozen=True)
class TableRow:
    """RC areas x 1000. `optimiser` is the one that NGOpt chose."""

    score: str
    training: Spread
    paper_training: Spread
    test: Spread
    paper_test: Spread
    optimiser: str | None

    def cells(self) -> list[str]:
        spreads = (self.training, self.paper_training, self.test, self.paper_test)
        return [self.score, *(f"{mean:.3f} ({deviation:.3f})" for mean, deviation in spreads)]


def as_table(rows: tuple[TableRow, ...]) -> Table:
    title = "Table III: RC area x 1000, as mean (standard deviation) over five folds."
    headings = ("Score", "Training", "Paper's", "Test", "Paper's")
    return Table(title, headings, [row.cells() for row in rows])


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """`live` is the constrained NGOpt filter on `target`, on digits that its policy never saw."""

    samples: int
    accuracy: float
    table: tuple[TableRow, ...]
    target: str
    live: Evaluation
    live_equals_offline: bool
    files: tuple[Path, ...]


def perform(
    data: Data | None, folder: Path, seed: int, overwrite: bool, budget: int = BUDGET
) -> Reproduction:
    files = folder / "table-3.md", folder / "figure-5-curves.png", folder / "figure-6-filters.png"
    check_files((*files, folder / "mnist-test.h5"), overwrite, data)
    digits = load_images("mnist:test" if data is None else data)
    calibrating, held, unseen = hold_out(digits, seed)
    log = record(NETWORK, digits, folder / "mnist-test.h5").log
    comparison = compare(log, scores=PAPER_SCORES, seed=seed, budget=budget)
    table = tuple(_row(name, result) for name, result in comparison.scores.items())

    write_tables([as_table(table)], files[0])
    results = comparison.scores.items()
    test = {name: [fold.held_out for fold in result.folds] for name, result in results}
    training = {name: [fold.fitting for fold in result.folds] for name, result in results}
    plot_curves({"Test folds": test, "Training folds": training}, files[1])
    plot_fitted_filters(comparison, files[2])

    policy = calibrate(
        log, coverage=0.8, score=LIVE_SCORE, rows=calibrating, seed=seed, budget=budget
    ).policy
    target = live_target()
    live = run(NETWORK, unseen, policy, target=target)
    offline = evaluate(log, policy).decisions.take(held)
    same = live.decisions == offline
    return Reproduction(comparison.samples, 1 - comparison.error, table, target, live, same, files)


def _row(name: str, result: ScoreResult) -> TableRow:
    areas = 1000 * np.array(
        [(fold.fitting.rc_area, fold.held_out.rc_area) for fold in result.folds]
    )
    training, test = ((float(column.mean()), float(column.std())) for column in areas.T)
    optimiser = getattr(result.folds[0].score, "optimiser", None)
    return TableRow(name, training, _TABLE_III[name][0], test, _TABLE_III[name][1], optimiser)

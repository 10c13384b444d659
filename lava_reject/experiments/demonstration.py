"""`demo`: the main job from end to end, on what the package ships."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lava_reject.api.calibration import Calibration, calibrate
from lava_reject.api.comparison import Comparison, compare
from lava_reject.api.evaluation import Evaluation, evaluate
from lava_reject.api.recording import Recording, record
from lava_reject.api.running import run
from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.backends.lava.runner import why_no_lava
from lava_reject.data import Dataset, load_images
from lava_reject.importers.sources import load_network
from lava_reject.logs import ProbeLog
from lava_reject.report.plots import heat_maps, plot_curves, save
from lava_reject.report.reports import report_evaluation
from lava_reject.storage.files import PathLike

NETWORK = "dcsnn-mnist"
FILTERS = ("rank-filter", "rank-filter-monotone")
PAPER_SCORES = ("softmax", "square", "triangle", *FILTERS)


@dataclass(frozen=True)
class Demo:
    """`target` is `lava-cpu`, or `fast` where Lava cannot run."""

    recording: Recording
    comparison: Comparison
    calibration: Calibration
    live: Evaluation
    target: str
    files: tuple[Path, ...]


def demo(output: PathLike = "lava-reject-demo", *, seed: int = 0) -> Demo:
    """Record MNIST's test digits, compare the scores, certify a 1% risk on 8,000 of the digits,
    and decide live in Lava on the other 2,000.
    """
    folder, network, data = Path(output), load_network(NETWORK), load_images("mnist:test")
    calibrating, _, unseen = hold_out(data, seed)
    recording = record(network, data, folder / "mnist-test.h5")
    comparison = compare(
        recording.log, scores=(*PAPER_SCORES, "margin", "pnorm", "knn", "fused"), seed=seed
    )
    curves, filters, policy = (
        folder / "risk-coverage.png",
        folder / "filters.png",
        folder / "mnist.policy",
    )
    held_out = {name: [fold.held_out for fold in s.folds] for name, s in comparison.scores.items()}
    plot_curves({"DCSNN on MNIST, held-out folds": held_out}, curves)
    plot_fitted_filters(comparison, filters)
    calibration = calibrate(recording.log, policy, risk=0.01, rows=calibrating, seed=seed)
    target = live_target()
    live = run(network, unseen, calibration.policy, target=target)
    page, held = (
        folder / "report.html",
        ProbeLog.open(record(network, unseen, folder / "new-digits.h5").log),
    )
    report_evaluation(
        page, held, calibration.policy, evaluate(held, calibration.policy), unseen, comparison
    )
    return Demo(
        recording,
        comparison,
        calibration,
        live,
        target,
        (page, curves, filters, policy, recording.log),
    )


def live_target() -> str:
    """Lava's runtime, or the fast engine where Lava cannot run."""
    return "fast" if why_no_lava() else "lava-cpu"


def hold_out(data: Dataset, seed: int) -> tuple[Array, Array, Dataset]:
    """The rows of a shuffled four fifths; and the rows and samples of the rest, still shuffled.

    In the file, runs of digits come from one writer, which the drift watch would rightly notice.
    """
    check_integer("seed", seed, 0)
    held, rest = np.split(np.random.default_rng(seed).permutation(len(data)), [len(data) // 5])
    return (
        rest,
        held,
        Dataset(data.inputs[held], None if data.labels is None else data.labels[held]),
    )


def plot_fitted_filters(comparison: Comparison, path: Path) -> None:
    """Draw the two rank filters of the first fold."""
    scores = {name: vars(comparison.scores[name].folds[0].score) for name in FILTERS}
    filters = {f"{name} ({score['optimiser']})": score["filter"] for name, score in scores.items()}
    save(heat_maps(filters, ranks=True), path)

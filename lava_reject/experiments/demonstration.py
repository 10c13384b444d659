"""`demo`: the main job from end to end, on what the package ships."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lava_reject.api.calibration import calibrate
from lava_reject.api.comparison import compare
from lava_reject.api.evaluation import evaluate
from lava_reject.api.recording import record
from lava_reject.api.running import run
from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.arguments.results import Result
from lava_reject.backends.lava.availability import why_no_lava
from lava_reject.calibration.single import Calibration
from lava_reject.data import Dataset, load_images
from lava_reject.evaluation.cross_validation import Comparison
from lava_reject.evaluation.recording import RecordedLog
from lava_reject.evaluation.results import Evaluation
from lava_reject.importers.sources import load_network
from lava_reject.logs import ProbeLog
from lava_reject.report.plots import heat_maps, plot_curves, save
from lava_reject.report.reports import report_evaluation
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import Kind, check_outputs

NETWORK = "dcsnn-mnist"
FILTERS = ("rank-filter", "rank-filter-monotone")
PAPER_SCORES = ("softmax", "square", "triangle", *FILTERS)
_KINDS: dict[str, Kind] = {
    ".h5": "log",
    ".policy": "policy",
    ".html": "report",
    ".png": "picture",
    ".md": "table",
}


@dataclass(frozen=True, repr=False)
class Demo(Result):
    """`target` is `lava-cpu`, or `fast` where Lava cannot run."""

    recording: RecordedLog
    comparison: Comparison
    calibration: Calibration
    live: Evaluation
    target: str
    files: tuple[Path, ...]


def demo(output: PathLike = "lava-reject-demo", *, seed: int = 0, overwrite: bool = False) -> Demo:
    """Record MNIST's test digits, compare the scores, certify a 1% risk on 8,000 of the digits,
    and decide live in Lava on the other 2,000.

    Args:
        output: The folder for the logs, the policy, two figures and the report.
        seed: Seeds the split and every fit.
        overwrite: Whether to replace files there that the demo did not write.

    Returns:
        The result of each stage, and the files.

    Example:
        print(lr.demo("demo").live)
    """
    names = "report.html", "risk-coverage.png", "filters.png", "mnist.policy", "mnist-test.h5"
    files = page, curves, filters, policy, log = tuple(Path(output, name) for name in names)
    new_log = Path(output, "new-digits.h5")
    check_files((*files, new_log), overwrite)
    network, data = load_network(NETWORK), load_images("mnist:test")
    calibrating, _, unseen = hold_out(data, seed)
    recording = record(network, data, log)
    scores = (*PAPER_SCORES, "margin", "pnorm", "knn", "fused")
    comparison = compare(log, scores=scores, seed=seed)
    held_out = {name: [fold.held_out for fold in s.folds] for name, s in comparison.scores.items()}
    plot_curves({"DCSNN on MNIST, held-out folds": held_out}, curves)
    plot_fitted_filters(comparison, filters)
    calibration = calibrate(log, policy, risk=0.01, rows=calibrating, seed=seed, overwrite=True)
    target, made = live_target(), calibration.policy
    live = run(network, unseen, made, target=target)
    held = ProbeLog.open(record(network, unseen, new_log).log)
    report_evaluation(page, held, made, evaluate(held, made), unseen, comparison)
    return Demo(recording, comparison, calibration, live, target, files)


def check_files(files: Iterable[Path], overwrite: bool, data: object = None) -> None:
    """Apply the rule on outputs to an experiment's files, which their endings tell apart."""
    for path in files:
        check_outputs({_KINDS[path.suffix]: path}, [data], overwrite)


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

"""Experiment 2 of Yumoto and Hagiwara (2023): Tables IV to VI, and Fig. 7.

As in the paper, scores are fitted on the network's own training set. That measures ranking only.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.api.recording import record
from lava_reject.api.training import train
from lava_reject.arguments.arrays import Array
from lava_reject.arguments.defaults import BUDGET
from lava_reject.arguments.results import Result
from lava_reject.data import Data, Dataset, Recordings, load_data
from lava_reject.data.emulation import emulate_events
from lava_reject.errors import InputError
from lava_reject.evaluation.tables import Table, write_tables
from lava_reject.experiments.demonstration import check_files
from lava_reject.logs import ProbeLog
from lava_reject.network import Network
from lava_reject.report.plots import heat_maps, plot_curves, save
from lava_reject.risk import RiskCoverage
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.registry import score_class
from lava_reject.storage.files import PathLike

_SIZES = {"train": 9000, "test": 1000}
_SEEDS = 5
_SCORES = ("softmax", "softmax-difference", "time-filter")
# For each score. RC areas x 100 on training and test data; then risks in percent.
_TABLE_IV = (("3.364", "22.04"), ("2.881", "22.13"), ("2.733 (0.007)", "21.86 (0.087)"))
_TABLE_V = (
    (2.000, 7.000, 11.67, 18.25, 22.20),
    (1.000, 5.500, 10.00, 18.25, 23.60),
    (1.000, 4.800, 10.60, 16.75, 23.20),
)
_TABLE_VI = (
    (0.000, 0.222, 0.472, 1.044, 2.296),
    (0.000, 0.111, 0.306, 0.600, 1.389),
    (0.000, 0.074, 0.250, 0.502, 1.085),
)

Curves = dict[str, list[RiskCoverage]]


@dataclass(frozen=True, repr=False)
class EventExperiment(Result):
    """`samples` and `accuracy` are the test split's. `rc_areas` are each score's means there."""

    emulated: bool
    data: str
    samples: int
    accuracy: float
    training_accuracy: float
    rc_areas: dict[str, float]
    tables: tuple[Table, ...]
    files: tuple[Path, ...]


def perform(
    data: Data | None,
    folder: Path,
    seed: int,
    overwrite: bool,
    budget: int = BUDGET,
    network: Network | PathLike | None = None,
    width: float | None = None,
    epochs: int | None = None,
    device: str = "auto",
) -> EventExperiment:
    """`data` is CIFAR10-DVS's folder, or one of CIFAR-10's images from which to emulate events."""
    if not isinstance(data, str | Path) or not Path(data).is_dir():
        raise InputError(
            "This experiment needs --data: the folder of CIFAR10-DVS, or one with a folder of "
            "CIFAR-10's images for each class, from which events are emulated."
        )
    settings = [Settings(seed + number, budget) for number in range(_SEEDS)]
    splits = {split: load_data(data, split=split) for split in _SIZES}
    if any(part.labels is None for part in splits.values()):
        raise InputError(f"{data} has no folder for each class, so its samples have no labels.")
    emulated = not isinstance(splits["test"], Recordings)
    if emulated:
        splits = {split: _emulated(part, _SIZES[split], seed) for split, part in splits.items()}
    name, mark = ("events emulated from CIFAR-10", "emulated-") if emulated else ("CIFAR10-DVS", "")
    files = [folder / f"{mark}{file}" for file in ("tables.md", "curves.png", "figure-7.png")]
    check_files([*files, *(folder / f"{mark}{split}.h5" for split in splits)], overwrite, data)
    if network is None:
        files.append(folder / f"{mark}network")
        recipe = "vgg7-cifar10-emulated" if emulated else "vgg7-cifar10-dvs"
        options: Any = {"width": width, "epochs": epochs, "device": device, "seed": seed}
        network = train(recipe, splits["train"], files[-1], overwrite=overwrite, **options).network
    logs = [record(network, part, folder / f"{mark}{split}.h5") for split, part in splits.items()]
    training, test = (Evidence(ProbeLog.open(recording.log)) for recording in logs)

    kinds = {score: score_class(score, test.spec) for score in _SCORES}
    fitted = {
        score: [kind.fit(training, one) for one in settings[: _SEEDS if kind.searches else 1]]
        for score, kind in kinds.items()
    }
    seen, unseen = (
        {score: [one.curve(evidence) for one in each] for score, each in fitted.items()}
        for evidence in (training, test)
    )
    tables = (
        _areas(
            f"Table IV, on {name}: RC area x 100, as mean (deviation) over seeds.", seen, unseen
        ),
        _risks(f"Table V, on {name}: test risk in % (the paper's).", unseen, 1, _TABLE_V),
        _risks(f"Table VI, on {name}: training risk in % (the paper's).", seen, 2, _TABLE_VI),
    )
    write_tables(tables, files[0])
    plot_curves({f"Test: {name}": unseen, f"Training: {name}": seen}, files[1])
    weights = vars(fitted["time-filter"][0])["filter"]
    save(heat_maps({f"Filter F, on {name}": weights}, ranks=False), files[2])
    return EventExperiment(
        emulated=emulated,
        data=name,
        samples=len(test),
        accuracy=float(1 - test.wrong.mean()),
        training_accuracy=float(1 - training.wrong.mean()),
        rc_areas={score: float(_rc_areas(each).mean()) for score, each in unseen.items()},
        tables=tables,
        files=(*files, *(recording.log for recording in logs)),
    )


def _emulated(images: Any, count: int, seed: int) -> Dataset:
    if images.inputs.dtype != np.uint8 or images.inputs.ndim != 4:
        raise InputError("Events are emulated from a folder of image files.")
    rows = np.sort(np.random.default_rng(seed).permutation(len(images))[:count])
    chosen = Dataset(images.inputs[rows], images.labels[rows], class_names=images.class_names)
    return emulate_events(chosen, seed)


def _rc_areas(curves: list[RiskCoverage]) -> Array:
    return np.array([curve.rc_area for curve in curves])


def _areas(title: str, seen: Curves, unseen: Curves) -> Table:
    def cell(curves: list[RiskCoverage]) -> str:
        areas = 100 * _rc_areas(curves)
        return f"{areas.mean():.3f}" + f" ({areas.std():.3f})" * (len(areas) > 1)

    rows = [
        (score, cell(seen[score]), paper[0], cell(unseen[score]), paper[1])
        for score, paper in zip(_SCORES, _TABLE_IV, strict=True)
    ]
    return Table(title, ("Score", "Training", "Paper's", "Test", "Paper's"), rows)


def _risks(title: str, curves: Curves, first: int, published: Any) -> Table:
    tenths, rows = first + np.arange(5), []
    for score, paper in zip(_SCORES, published, strict=True):
        risks = np.mean([c.risk_at(tenths * c.samples // 10) for c in curves[score]], axis=0)
        rows.append(
            [score, *(f"{100 * a:.3f} ({b:.3f})" for a, b in zip(risks, paper, strict=True))]
        )
    return Table(title, ("Coverage", *(f"{tenth / 10:g}" for tenth in tenths)), rows)

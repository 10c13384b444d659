"""The table of Tsvi Lev's NEC talk *Taking the Fifth*, with spiking networks.

A sample is answered only if its W nearest training samples all carry the predicted class.
"""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.api.comparison import compare
from lava_reject.api.recording import record
from lava_reject.api.training import train
from lava_reject.arguments.results import Result
from lava_reject.data import Data, Dataset, load_images
from lava_reject.errors import InputError
from lava_reject.evaluation.tables import Table, write_tables
from lava_reject.experiments.demonstration import check_files
from lava_reject.logs import ProbeLog
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.reference import HOMOGENEOUS, with_reference
from lava_reject.storage.files import parsing, reading

WIDTHS = (2, 5, 10)
_DIMENSIONS = 256
# For its non-spiking networks: accuracy, and then accuracy and share answered at each W, in %.
_TALK = {
    "MNIST": {
        "net A": (98.04, (98.93, 97.69), (99.48, 95.27), (99.68, 92.23)),
        "net B": (99.19, (99.49, 99.16), (99.64, 98.53), (99.73, 97.92)),
    },
    "Yale B": {"CNN": (94.20, (97.97, 94.21), (99.42, 85.75), (100.0, 74.90))},
    "CIFAR-10": {"CNN": (84.81, (92.44, 74.49), (95.80, 63.00), (97.48, 54.39))},
}


@dataclass(frozen=True, repr=False)
class NeighbourExperiment(Result):
    """`missing` are the data sets that the folder lacked."""

    tables: tuple[Table, ...]
    missing: tuple[str, ...]
    files: tuple[Path, ...]


def perform(
    data: Data | None,
    folder: Path,
    seed: int,
    overwrite: bool,
    epochs: int | None = None,
    device: str = "auto",
) -> NeighbourExperiment:
    """`data` holds any of `mnist/` (four idx files), `yaleb/*.mat`, and `cifar10/` (images)."""
    readers = {"mnist": _both_splits, "yaleb": _yale, "cifar10": _cifar}
    present = [
        name for name in readers if isinstance(data, str | Path) and Path(data, name).is_dir()
    ]
    if not present:
        raise InputError(
            "This experiment needs --data: a folder with any of mnist/ (the four idx files), "
            "yaleb/ (YaleB_32x32.mat) and cifar10/ (train/ and test/, a folder for each class)."
        )
    logs = (folder / f"{name}-{split}.h5" for name in present for split in ("train", "test"))
    check_files((folder / "tables.md", *logs), overwrite, data)
    rows, matched, missing = [], [], []
    for (name, read), title in zip(readers.items(), _TALK, strict=True):
        if name not in present:
            missing.append(title)
            continue
        training, test = read(Path(str(data), name), seed)
        network: Any = "dcsnn-mnist"
        if name != "mnist":
            options: Any = {
                "epochs": epochs,
                "device": device,
                "seed": seed,
                "overwrite": overwrite,
            }
            network = train(f"vgg7-{name}", training, folder / f"{name}-network", **options).network
        reference, log = (
            ProbeLog.open(record(network, part, folder / f"{name}-{split}.h5").log)
            for split, part in (("train", training), ("test", test))
        )
        rows += [_cells(title, f"the talk's {kind}", *row) for kind, row in _TALK[title].items()]
        rows += _homogeneity(title, log, reference, seed)
        if name == "mnist":
            matched.append(_at_the_talks_coverage(log, reference, seed))
    headings = ("Data", "Neighbours sought on", "All", *(f"W = {width}" for width in WIDTHS))
    tables = Table("Accuracy % / answered %, on test samples.", headings, rows), *matched
    write_tables(tables, folder / "tables.md")
    return NeighbourExperiment(tables, tuple(missing), (folder / "tables.md",))


def _cells(title: str, kind: str, whole: float, *pairs: tuple[float, float]) -> list[str]:
    return [title, kind, f"{whole:.2f}", *(f"{right:.2f} / {share:.2f}" for right, share in pairs)]


def _homogeneity(title: str, log: ProbeLog, reference: ProbeLog, seed: int) -> Iterator[list[str]]:
    for features in (False, True):
        for metric in ("euclidean", "chebyshev"):
            options: Any = {"dimensions": _DIMENSIONS, "homogeneity": max(WIDTHS)}
            settings = Settings(seed, features=features, metric=metric, **options)
            evidence = with_reference(Evidence(log), reference, settings)
            run, right = evidence[evidence.reference()][:, HOMOGENEOUS], ~evidence.wrong
            answered = [run >= width for width in WIDTHS]
            pairs = [(100 * right[a].sum() / max(a.sum(), 1), 100 * a.mean()) for a in answered]
            kind = f"{'hidden layer' if features else 'outputs'}, {metric.capitalize()}"
            yield _cells(title, kind, 100 * right.mean(), *pairs)


def _at_the_talks_coverage(log: ProbeLog, reference: ProbeLog, seed: int) -> Table:
    talk: Any = _TALK["MNIST"]["net A"][1:]
    rows = [["the talk's net A", *(f"{right:.2f}" for right, _ in talk)]]
    coverages = np.array([share for _, share in talk]) / 100
    for name, result in compare(
        log, scores="knn,auto", reference=reference, seed=seed
    ).scores.items():
        curves = [fold.held_out for fold in result.folds]
        risks = np.mean(
            [c.risk_at(np.rint(coverages * c.samples).astype(int)) for c in curves], axis=0
        )
        rows.append([f"dcsnn-mnist, {name}", *(f"{100 * (1 - risk):.2f}" for risk in risks)])
    title = "MNIST: accuracy % at the talk's coverages, on held-out folds."
    return Table(title, ("Answered", *(f"{coverage:.2%}" for coverage in coverages)), rows)


def _both_splits(folder: Path, seed: int) -> tuple[Dataset, Dataset]:
    return load_images(f"{folder}:train"), load_images(f"{folder}:test")


def _yale(folder: Path, seed: int) -> tuple[Dataset, Dataset]:
    """It has no split, so a shuffled fifth tests. Each face is standardised, for many are dark."""
    from scipy.io import loadmat

    path = min(folder.glob("*.mat"), default=folder / "YaleB_32x32.mat")
    with reading(path, "Yale B's .mat file, with fea and gnd"):
        with parsing():
            arrays = loadmat(path)
        if not {"fea", "gnd"} <= set(arrays):
            raise ValueError("it lacks one of them")
        faces, people = arrays["fea"].reshape(-1, 32, 32).swapaxes(1, 2), arrays["gnd"].ravel() - 1
    faces = faces - faces.mean(axis=(1, 2), keepdims=True)
    faces = (faces / faces.std(axis=(1, 2), keepdims=True).clip(min=1)).astype(np.float32)
    test, training = np.split(
        np.random.default_rng(seed).permutation(len(faces)), [len(faces) // 5]
    )
    return Dataset(faces[training], people[training]), Dataset(faces[test], people[test])


def _cifar(folder: Path, seed: int) -> tuple[Dataset, Dataset]:
    """The folders may still be in their archive."""
    if (folder / "train").is_dir() or not (archives := sorted(folder.glob("*.tar.xz"))):
        return _both_splits(folder, seed)
    with tempfile.TemporaryDirectory() as unpacked:
        with reading(archives[0], "an archive of images"), parsing():
            shutil.unpack_archive(archives[0], unpacked, filter="data")
        return _both_splits(Path(unpacked), seed)

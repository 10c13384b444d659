"""Folders with a file for each sample: event recordings or images, in a folder for each class.

Nothing depends on the order in which the file system lists them.
"""

import hashlib
import re
from pathlib import Path

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import event_files
from lava_reject.data.dataset import Dataset
from lava_reject.data.recordings import Recordings, short_names
from lava_reject.errors import InputError
from lava_reject.storage.files import reading

CIFAR10 = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
IMAGES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".webp")
TONIC = {"nmnist": "NMNIST", "cifar10-dvs": "CIFAR10DVS", "dvs-gesture": "DVSGesture"}
_SPLIT = re.compile(r"(?:ibmgesture)?(train|test)", re.IGNORECASE)
_SUBJECT = re.compile(r"user(\d+)_\w+")


def read_folder(folder: Path, split: str | None) -> Dataset | Recordings:
    """Without Train and Test folders, a tenth of each class is the test `split`."""
    if len(inside := [child for child in _children(folder) if child.name in TONIC.values()]) == 1:
        folder = inside[0]
    splits = _splits(folder)
    if splits and (split or "test") not in splits:
        raise InputError(f"{folder} has no {split or 'test'} split, only {', '.join(splits)}.")
    root = splits[split or "test"] if splits else folder
    paths = [path for child in _children(root) for path in _samples(child)] or _samples(root)
    if not paths:
        raise InputError(
            f"{root} is not a data folder: it has no idx files as MNIST has, and no event files "
            f"({', '.join(event_files.SUFFIXES)}) or images in it or in folders for each class."
        )
    paths.sort(key=lambda path: (_last_number(path.stem), path.parent.name, path.name))
    labels, groups, names = _labels(paths, root, list(splits.values()) or [root])
    if split and not splits and not _SPLIT.fullmatch(root.name):
        keep = _testing(paths, labels) == (split == "test")
        paths = [path for path, kept in zip(paths, keep, strict=True) if kept]
        labels, groups = (None if known is None else known[keep] for known in (labels, groups))
        if not paths:
            raise InputError(f"{root} has too few files to have a {split} split.")
    kinds = {path.suffix.lower() in IMAGES: path for path in paths}
    if len(kinds) > 1:
        raise InputError(f"{root} mixes images ({kinds[True]}) and events ({kinds[False]}).")
    if True in kinds:
        return Dataset(
            _images(paths), labels, groups, class_names=names, file_names=short_names(paths)
        )
    return Recordings.of_files(paths, labels, groups, names)


def _splits(folder: Path) -> dict[str, Path]:
    """A lone `train` that holds samples, beside other folders that do, is a class."""
    children = _children(folder)
    splits = {m[1].lower(): c for c in children if (m := _SPLIT.fullmatch(c.name))}
    others = [c for c in children if c not in splits.values() and not c.name.startswith("val")]
    is_class = len(splits) == 1 and _samples(*splits.values()) and any(map(_samples, others))
    return {} if is_class else splits


def _children(folder: Path) -> list[Path]:
    return [c for c in folder.iterdir() if c.is_dir() and not c.name.startswith((".", "__"))]


def _samples(folder: Path) -> list[Path]:
    known = (*event_files.SUFFIXES, *IMAGES)
    return [p for p in folder.iterdir() if p.suffix.lower() in known and p.name[0] != "."]


def _last_number(name: str) -> int:
    return int((re.findall(r"\d+", name) or [0])[-1])


def _labels(
    paths: list[Path], root: Path, roots: list[Path]
) -> tuple[Array | None, Array | None, tuple[str, ...] | None]:
    """Labels, groups and class names. Classes are counted over all `roots`, so that they agree.

    An empty folder counts as a class, to keep the place of one that has no samples.
    """
    if paths[0].parent == root:
        return None, None, None
    parents = [path.parent.name for path in paths]
    subjects = [int(found[1]) for name in parents if (found := _SUBJECT.fullmatch(name))]
    if len(subjects) == len(paths) and all(path.stem.isdecimal() for path in paths):
        return np.array([int(path.stem) for path in paths]), np.array(subjects), None
    if all(name.isdecimal() for name in parents):
        return np.array(list(map(int, parents))), None, None
    classes = (c for other in roots for c in _children(other))
    names = tuple(sorted({c.name for c in classes if _samples(c) or not any(c.glob("[!.]*"))}))
    names = CIFAR10 if set(names) <= set(CIFAR10) and len(names) > 5 else names
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[name] for name in parents]), None, names


def _testing(paths: list[Path], labels: Array | None) -> Array:
    """The tenth of each class whose names hash lowest."""
    keys = np.array([hashlib.sha256(bytes(Path(p.parent.name, p.stem))).hexdigest() for p in paths])
    labels = np.zeros(len(paths)) if labels is None else labels
    testing = np.zeros(len(paths), np.bool_)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        testing[rows[keys[rows].argsort()][: -(-len(rows) // 10)]] = True
    return testing


def _images(paths: list[Path]) -> Array:
    """Shaped (samples, channels, height, width). All are grey if the first is."""
    from PIL import Image

    images: list[Array] = []
    for path in paths:
        with reading(path, "an image"), Image.open(path) as image:
            if not images:
                mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
            elif image.size != images[0].shape[1::-1]:
                raise InputError(f"its size is {image.size}, unlike that of {paths[0]}.")
            if image.mode.startswith(("I", "F")):
                raise InputError("it has more than 8 bits a pixel.")
            images.append(np.atleast_3d(np.asarray(image.convert(mode))))
    return np.ascontiguousarray(np.moveaxis(np.stack(images), -1, 1))

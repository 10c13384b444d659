"""Folders with a file for each sample: images, event recordings or frames, in class folders.

Nothing depends on the order in which the file system lists them.
"""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import images
from lava_reject.data.dataset import Dataset
from lava_reject.data.frame_files import holds_frames, open_frames
from lava_reject.data.listing import SPLIT, all_samples, children, samples
from lava_reject.data.recordings import Recordings
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError

CIFAR10 = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
TONIC = {"nmnist": "NMNIST", "cifar10-dvs": "CIFAR10DVS", "dvs-gesture": "DVSGesture"}
_INNER = (*TONIC.values(), "events_np")  # Where tonic and SpikingJelly put a data set.
_SUBJECT = re.compile(r"user(\d+)_\w+")


def read_folder(folder: Path, split: str | None, setup: Setup) -> Dataset | Recordings:
    """Without Train and Test folders, a tenth of each class is the test `split`."""
    if len(inside := [child for child in children(folder) if child.name in _INNER]) == 1:
        folder = inside[0]
    splits = _splits(folder)
    if splits and (split or "test") not in splits:
        raise InputError(f"{folder} has no {split or 'test'} split, only {', '.join(splits)}.")
    root = splits[split or "test"] if splits else folder
    paths = all_samples(root)
    labels, groups, names = _labels(paths, root, list(splits.values()) or [root])
    if named := SPLIT.fullmatch(root.absolute().name):
        split = named[1].lower()
    elif split:
        keep = _testing(paths, labels) == (split == "test")
        paths = [path for path, kept in zip(paths, keep, strict=True) if kept]
        labels, groups = (None if known is None else known[keep] for known in (labels, groups))
        if not paths:
            raise InputError(f"{root} has too few files to have a {split} split.")
    if paths[0].suffix.lower() in images.SUFFIXES:
        inputs = images.open_images(paths, setup.background)
    elif holds_frames(paths[0]):
        inputs = open_frames(paths, setup.swap_xy)
    else:
        recordings = Recordings.of_files(paths, labels, groups, names)
        return replace(recordings, training_split=split == "train")
    files = np.array([_file_name(path, root) for path in paths], object)
    return Dataset(inputs, labels, groups, 0, names, files, training_split=split == "train")


def _splits(folder: Path) -> dict[str, Path]:
    """A lone `train` that holds samples, beside other folders that do, is a class."""
    inside = children(folder)
    splits = {m[1].lower(): c for c in inside if (m := SPLIT.fullmatch(c.name))}
    others = [c for c in inside if c not in splits.values() and not c.name.startswith("val")]
    is_class = (
        len(splits) == 1 and samples(next(iter(splits.values()))) and any(map(samples, others))
    )
    return {} if is_class else splits


def _file_name(path: Path, root: Path) -> str:
    """From its class folder down, or else with its own folder, in text that is valid UTF-8."""
    parts = Path(root.name, path.name) if path.parent == root else path.relative_to(root)
    return parts.as_posix().encode(errors="replace").decode()


def _labels(
    paths: list[Path], root: Path, roots: list[Path]
) -> tuple[Array | None, Array | None, tuple[str, ...] | None]:
    """Labels, groups and class names. Classes are counted over all `roots`, so that they agree.

    An empty folder counts as a class, to keep the place of one that has no samples. DVS Gesture's
    subject is in the folder's name as tonic leaves it, and in the file's as SpikingJelly does.
    """
    groups = _subjects([path.stem for path in paths]) if paths[0].suffix == ".npz" else None
    if paths[0].parent == root:
        return None, groups, None
    tops = [path.parts[len(root.parts)] for path in paths]
    if (subjects := _subjects(tops)) is not None and all(path.stem.isdecimal() for path in paths):
        return np.array([int(path.stem) for path in paths]), subjects, None
    if all(name.isdecimal() for name in tops):
        return np.array(list(map(int, tops))), groups, None
    found = set(tops)
    others = (c for other in roots for c in children(other) if c.name not in found)
    found |= {c.name for c in others if samples(c, deep=True) or not any(c.glob("[!.]*"))}
    names = CIFAR10 if found <= set(CIFAR10) and len(found) > 5 else tuple(sorted(found))
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers[name] for name in tops]), groups, names


def _subjects(names: list[str]) -> Array | None:
    numbers = [int(found[1]) for name in names if (found := _SUBJECT.fullmatch(name))]
    return np.array(numbers) if len(numbers) == len(names) else None


def _testing(paths: list[Path], labels: Array | None) -> Array:
    """The tenth of each class whose names hash lowest."""
    keys = np.array([hashlib.sha256(bytes(Path(p.parent.name, p.stem))).hexdigest() for p in paths])
    labels = np.zeros(len(paths)) if labels is None else labels
    testing = np.zeros(len(paths), np.bool_)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        testing[rows[keys[rows].argsort()][: -(-len(rows) // 10)]] = True
    return testing

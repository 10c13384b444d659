"""Finds the data that a name, a folder or a file stands for."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lava_reject.data import event_files, folders, idx
from lava_reject.data.dataset import Dataset
from lava_reject.data.event_sets import is_event_set, read_event_set
from lava_reject.data.frame_files import open_frames
from lava_reject.data.images import in_memory
from lava_reject.data.mnist import load_mnist
from lava_reject.data.recordings import Recordings
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike, cache_folder, open_npz, reading

Data = Dataset | Recordings | PathLike


def load_data(
    source: Any, *, split: str | None = None, download: bool = False, background: str | None = None
) -> Dataset | Recordings:
    """Open a named data set, a folder, an event file, an `.npz` with `inputs`, or tonic's data set.

    Args:
        source: The names are `mnist`, `nmnist`, `cifar10-dvs` and `dvs-gesture`, with `:train` or
            `:test`. A folder takes those endings too.
        split: `train` or `test`. By default a folder gives its test split, or all its files if it
            has no splits.
        download: Fetch a named data set that is not in the cache.
        background: `black` or `white`, the colour behind transparent pixels.

    Returns:
        Events as `Recordings`, which `record` frames for its network, or else a `Dataset`. Image
        files are bytes shaped (samples, channels, height, width), with one channel if all are grey.

    Example:
        digits = lr.load_data("mnist:test", download=True)
    """
    data = _find(source, Setup(background=background), split, download)
    return in_memory(data) if isinstance(data, Dataset) else data


def open_data(
    source: Any, setup: Setup, *, split: str | None = None, download: bool = False
) -> Dataset | Recordings:
    """Like `load_data`, but read as `setup` says, and with image files left unread until needed."""
    data = _find(source, setup, split, download)
    if isinstance(source, str | os.PathLike) and not str(source).endswith(":test"):
        words = set(re.findall("[a-z]+", Path(source).name.lower()))
        if words & {"train", "training", "trainset"} and not words & {"test", "val", "not"}:
            data = replace(data, training_split=True)
    return data.read_as(setup) if isinstance(data, Recordings) else data


def _find(source: Any, setup: Setup, split: str | None, download: bool) -> Dataset | Recordings:
    if isinstance(source, Dataset | Recordings):
        return source
    if not isinstance(source, str | os.PathLike):
        if is_event_set(source):
            return read_event_set(source, split)
        raise InputError(
            f"Data must be a name, a path or a data set; got a {type(source).__name__}. For arrays "
            "or tensors, pass lr.Dataset(inputs, labels), or torch's TensorDataset."
        )
    name, _, suffix = str(source).rpartition(":")
    if name and suffix in idx.PREFIXES:
        if name == "mnist":
            return load_mnist(suffix, download)
        named = name in folders.TONIC and not Path(name).is_dir()
        source, split = _cached(name, suffix, download) if named else name, suffix
    path = Path(source)
    if path.is_dir():
        if any(path.glob("*ubyte*")):
            return idx.read_folder(path, split or "test")
        return folders.read_folder(path, split, setup)
    if not path.exists():
        names = ", ".join(("mnist", *folders.TONIC))
        raise InputError(f"{path} does not exist, and is not one of {names} with :train or :test.")
    if is_event_set(path):
        return read_event_set(path, split)
    if path.suffix.lower() in set(event_files.SUFFIXES) - {".npz"}:
        return Recordings.of_files([path])
    with reading(path, "an .npz of inputs"), open_npz(path) as entries:
        if {"t", "x"} <= set(entries) and "inputs" not in entries:
            return Recordings.of_files([path])
        if "inputs" in entries:
            labels, groups, classes = map(entries.get, ("labels", "groups", "class_names"))
            return Dataset(entries["inputs"], labels, groups, class_names=classes)
        if list(entries) != ["frames"]:
            raise InputError(f"it has no array named 'inputs', only {list(entries)}.")
    return Dataset(open_frames([path], setup.swap_xy))


def load_images(source: Any) -> Dataset:
    """Like `load_data`, where event recordings will not do."""
    data = load_data(source)
    if isinstance(data, Recordings):
        raise InputError(f"{source} holds event recordings, and this needs images.")
    return data


def _cached(name: str, split: str, download: bool) -> Path:
    """The folder of a data set that tonic fetches. A mark says that it arrived whole."""
    folder = cache_folder() / folders.TONIC[name]
    splits = name != "cifar10-dvs"
    mark = folder / f".whole-{split if splits else 'all'}"
    if not mark.exists():
        if not download:
            raise InputError(
                f"{name} does not ship with the package. Pass --download to fetch it into "
                f"{folder}, or name a folder that holds it."
            )
        try:
            import tonic
        except ImportError:
            raise InputError(
                "Downloading it needs tonic, which is in the extra 'events'."
            ) from None
        try:
            options = {"train": split == "train"} if splits else {}
            getattr(tonic.datasets, folders.TONIC[name])(str(folder.parent), **options)
        except (OSError, RuntimeError) as error:
            raise InputError(f"tonic could not download {name}: {error}.") from error
        mark.touch()
    return folder

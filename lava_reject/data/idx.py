"""Folders in MNIST's format: four idx files, gzipped or not."""

import gzip
import math
from pathlib import Path

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset
from lava_reject.errors import InputError
from lava_reject.storage.files import parsing, reading

PREFIXES = {"train": "train", "test": "t10k"}


def file_names(split: str) -> tuple[str, str]:
    """The usual names of a split's images and labels."""
    return f"{PREFIXES[split]}-images-idx3-ubyte.gz", f"{PREFIXES[split]}-labels-idx1-ubyte.gz"


def read_folder(folder: Path, split: str) -> Dataset:
    """Read the `train` or `test` split."""
    images, labels = (_find(folder, name) for name in file_names(split))
    pixels, classes = read_file(images), read_file(labels)
    if pixels.ndim != 3 or classes.shape != pixels.shape[:1]:
        raise InputError(
            f"{images} holds an array of {pixels.shape} and {labels} one of {classes.shape}; "
            "expected (samples, height, width) and (samples,)."
        )
    return Dataset(pixels, classes, training_split=split == "train")


def _find(folder: Path, name: str) -> Path:
    """Unpackers drop the `.gz`, and some turn the last hyphen but one into a dot."""
    bare = name.removesuffix(".gz")
    for spelling in (name, bare, bare.replace("-idx", ".idx")):
        if (folder / spelling).is_file():
            return folder / spelling
    raise InputError(f"{folder} has no {name}, so it is not a data folder in MNIST's format.")


def read_file(path: Path) -> Array:
    """Read one idx file of bytes."""
    with reading(path, "an idx file"):
        content = path.read_bytes()
        if path.suffix == ".gz":
            with parsing():
                content = gzip.decompress(content)
        if len(content) < 4 or content[:3] != b"\0\0\x08":
            raise ValueError("no idx header")
        shape = np.frombuffer(content, ">u4", content[3], offset=4).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
        if len(values) < math.prod(shape):
            raise EOFError
        return values.reshape(shape)

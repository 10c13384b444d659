"""Finds the data that a name, a folder or a file stands for."""

from pathlib import Path

from lava_reject.data import idx
from lava_reject.data.dataset import Dataset
from lava_reject.data.mnist import load_mnist
from lava_reject.errors import InputError
from lava_reject.files import PathLike, open_npz, reading


def load_data(
    source: Dataset | PathLike, *, split: str = "test", download: bool = False
) -> Dataset:
    """Open `mnist:test`, `mnist:train`, a folder in MNIST's format, or an `.npz` with `inputs`.

    A folder gives its `split`, unless it is written as `FOLDER:train` or `FOLDER:test`.
    """
    if isinstance(source, Dataset):
        return source
    name, _, suffix = str(source).rpartition(":")
    if name and suffix in idx.PREFIXES:
        if name == "mnist":
            return load_mnist(suffix, download)
        source, split = name, suffix
    path = Path(source)
    if path.is_dir():
        return idx.read_folder(path, split)
    if not path.exists():
        raise InputError(f"{path} does not exist, and is not mnist:test or mnist:train.")
    with reading(path, "an .npz of inputs"), open_npz(path) as entries:
        if "inputs" not in entries:
            raise InputError(f"it has no array named 'inputs', only {list(entries)}.")
        return Dataset(entries["inputs"], entries.get("labels"), entries.get("groups"))

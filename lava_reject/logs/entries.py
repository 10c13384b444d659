"""The named arrays in a log's file, and how to convert a file that is no log."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from lava_reject.errors import InputError
from lava_reject.logs.foreign import in_our_order
from lava_reject.storage.files import open_npz, parsing
from lava_reject.storage.hdf5 import check_contents, holds_array
from lava_reject.storage.schemas import VERSIONS, check_version

EXPECTED = "a probe log or an .npz of potentials"
_DETAILS = (
    *("format_version", "unfinished", "planned", "first_row", "fingerprint", "target", "setup"),
    *("axes", "class_names"),
)
# How to get the arrays out of other files. A pickle runs code, so that is left to its owner.
LOADERS = {
    ".npy": "np.load(FILE)",
    ".mat": "scipy.io.loadmat(FILE), or for version 7.3 h5py.File(FILE)[NAME][()].T",
    ".csv": "np.loadtxt(FILE, delimiter=',')",
    ".tsv": "np.loadtxt(FILE)",
    **dict.fromkeys((".pt", ".pth"), "torch.load(FILE, weights_only=True)"),
    **dict.fromkeys((".pkl", ".pickle"), "pickle.load, if you trust it"),
}


def open_entries(path: Path, files: ExitStack) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """A log's arrays, in our order, and its attributes. An HDF5 file stays open in `files`."""
    suffix = path.suffix.lower()
    with path.open("rb") as raw:
        head = raw.read(6)
    if head == b"MATLAB" or not h5py.is_hdf5(path):  # MATLAB's HDF5 has its axes reversed.
        if suffix in LOADERS:
            raise InputError(how_to_convert(path))
        if suffix == ".npz" or head.startswith(b"PK"):
            with open_npz(path) as entries:
                return in_our_order(entries), {}
    with parsing():
        file = files.enter_context(h5py.File(path, "r"))
        details = {name: file.attrs[name] for name in _DETAILS if name in file.attrs}
    check_contents(file)
    check_version("log", details.get("format_version", VERSIONS["log"]))
    if details.get("unfinished"):
        raise InputError("its recording was cut off before the file was closed.")
    datasets = {name: item for name, item in file.items() if holds_array(item)}
    if "format_version" in details:
        return datasets, details
    stated = {name: details[name] for name in ("axes", "class_names") if name in details}
    return in_our_order(stated | datasets), details


def how_to_convert(path: Path) -> str:
    """The steps from a file that `LOADERS` knows to a log."""
    return (
        f"a {path.suffix} file is not read as a log. Load it with {LOADERS[path.suffix.lower()]}, "
        f"and save its arrays with np.savez('{path.stem}.npz', potentials=..., labels=...)."
    )

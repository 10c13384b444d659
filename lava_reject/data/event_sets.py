"""Whole data sets of events in one object or file: tonic's, and HDF5 files such as SHD's."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lava_reject.arguments.arrays import names
from lava_reject.data.dataset import Dataset
from lava_reject.data.events import MICROSECONDS, EventTable
from lava_reject.data.recordings import Recordings
from lava_reject.data.tonic_sets import read_tonic
from lava_reject.errors import InputError
from lava_reject.storage import hdf5
from lava_reject.storage.files import parsing, reading

_EXPECTED = "an HDF5 file of spikes"
_FIELDS = {"t": "spikes/times", "x": "spikes/units"}
_KNOWN = ("labels", "extra/speaker", "extra/keys")


def is_event_set(source: Any) -> bool:
    """Whether it is an HDF5 file, or an object that gives samples by number as tonic's do."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in (".h5", ".hdf5") and Path(source).is_file()
    indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
    return indexed and not isinstance(source, Sequence | Mapping) and not hasattr(source, "shape")


def read_event_set(source: Any, split: str | None) -> Dataset | Recordings:
    """Open what `is_event_set` accepts. It is one split already, so `split` chooses nothing."""
    if isinstance(source, str | os.PathLike):
        return _heidelberg(Path(source))
    return read_tonic(source)


def _heidelberg(path: Path) -> Recordings:
    """The layout of SHD and SSC: for each sample, its spikes' times in seconds and channels."""
    with reading(path, _EXPECTED), h5py.File(path, "r") as file:
        hdf5.check_contents(file)
        with parsing():
            items = {name: file.get(name) for name in (*_FIELDS.values(), *_KNOWN)}
        found = {name: item for name, item in items.items() if hdf5.holds_array(item)}
        if not set(_FIELDS.values()) <= set(found):
            raise InputError(
                "an HDF5 data set needs spikes/times and spikes/units, as SHD has. Save other "
                "data as an .npz with `inputs` and `labels`."
            )
        with parsing():
            labels, speakers, classes = (found[n][()] if n in found else None for n in _KNOWN)
        lengths = {n: sum(item.shape[:1]) for n, item in found.items() if n != "extra/keys"}
        if len(set(lengths.values())) > 1 or not (samples := lengths[_FIELDS["t"]]):
            raise InputError(f"its arrays need a row for each sample, and have {lengths}.")

    def load(row: int) -> EventTable:
        with reading(path, _EXPECTED), h5py.File(path, "r") as file:
            with parsing():
                spikes = {field: file[name][row] for field, name in _FIELDS.items()}
            spikes["p"] = np.ones(np.shape(spikes["t"]), np.bool_)
            return EventTable.of(spikes, tick=MICROSECONDS["s"])

    return Recordings(
        load,
        [f"{path}, sample {row}" for row in range(samples)],
        labels,
        speakers,
        None if classes is None else names(classes),
        training_split="train" in path.stem.lower(),
    )

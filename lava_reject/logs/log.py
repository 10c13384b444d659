"""Reading probe logs: our HDF5 files, and `.npz` files or arrays from any simulator."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import (
    Array,
    check_each,
    class_labels,
    group_numbers,
    names,
    numbers,
)
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.logs import shards
from lava_reject.logs.foreign import in_our_order, probe_potentials
from lava_reject.logs.identity import Identity
from lava_reject.logs.layout import check_time_axis, trace_spec
from lava_reject.logs.traces import ARRAYS, Traces
from lava_reject.logs.writer import write_log
from lava_reject.runtime.parallel import spans
from lava_reject.storage.files import PathLike, natural_order, open_npz, reading
from lava_reject.storage.hdf5 import check_contents
from lava_reject.storage.schemas import VERSIONS, check_version

_CHUNK_VALUES = 2**22
_LARGEST = 1e15  # Squares and their sums must fit in float32.
_SHARED = ("neuron_classes", "resting", "class_names", "counted")
_TEXTS = ("fingerprint", "target", "setup")
_EXPECTED = "a probe log or an .npz of potentials"


class ProbeLog:
    """The traces of many samples. Those in an HDF5 file stay on disk, and are read in chunks."""

    def __init__(
        self, arrays: Mapping[str, Any], details: Mapping[str, Any], path: Path | None = None
    ) -> None:
        """Use `open` or `from_arrays`."""
        self.path = path
        if odd := [name for name in _TEXTS if not isinstance(details.get(name, ""), str)]:
            raise InputError(f"its attribute {odd[0]} is not text.")
        if "potentials" not in arrays:
            raise InputError(f"it has no array named 'potentials', only {list(arrays)}.")
        self._arrays = {name: arrays[name] for name in ARRAYS if name in arrays}
        labels, groups = (_whole(arrays, name) for name in ("labels", "groups"))
        self.spec = trace_spec(self._arrays, arrays, labels, details.get("fingerprint"))
        if "setup" in details:
            self.spec = replace(self.spec, setup=Setup(**json.loads(details["setup"])))
        if labels is not None and self.spec.fingerprint is None:
            check_time_axis(self._arrays["potentials"], labels)
        self.labels = None if labels is None else class_labels(labels, len(self), self.spec.classes)
        self.groups = None if groups is None else group_numbers(groups, len(self))
        self.class_names = names(arrays["class_names"][()]) if "class_names" in arrays else None
        self.spec = replace(self.spec, class_names=self.class_names, counted="counted" in arrays)
        self._file_names = arrays.get("file_names")
        if self._file_names is not None and self._file_names.shape != (len(self),):
            raise InputError(f"file_names must list {len(self)} names.")
        self.target: str | None = details.get("target")
        self.first_row = int(details.get("first_row", 0))
        self.input_ids = _column(arrays, "input_ids", len(self), np.uint64)
        self.trained_on, self.training_split = (
            _column(arrays, name, len(self), np.bool_)
            if name in arrays
            else np.zeros(len(self), bool)
            for name in ("trained_on", "training_split")
        )
        self._details, self._shared = dict(details), {n: arrays[n] for n in _SHARED if n in arrays}
        columns = {"labels": self.labels, "groups": self.groups, "input_ids": self.input_ids}
        columns |= {"trained_on": self.trained_on, "file_names": self._file_names}
        columns["training_split"] = self.training_split
        self._columns = {name: column for name, column in columns.items() if column is not None}
        self._per_sample = self._arrays | self._columns

    @classmethod
    def open(cls, source: "Log") -> "ProbeLog":
        """Open a file that `record` wrote, or an `.npz` with `potentials`.

        A folder or a list of such files is read as one log, of which they are the shards.
        """
        if isinstance(source, ProbeLog):
            return source
        if not isinstance(source, str | os.PathLike):
            return cls._joined(source, None)
        path = Path(source)
        if path.is_dir():
            files = (f for f in path.glob("[!.]*") if f.suffix in shards.SUFFIXES)
            return cls._joined(sorted(files, key=natural_order), path)
        with reading(path, _EXPECTED), ExitStack() as unless_sound:
            if path.suffix == ".npz" and not h5py.is_hdf5(path):
                with open_npz(path) as entries:
                    return cls(in_our_order(entries), {}, path)
            file = unless_sound.enter_context(h5py.File(path, "r"))
            check_contents(file)
            check_version("log", file.attrs.get("format_version", VERSIONS["log"]))
            if file.attrs.get("unfinished"):
                raise InputError("its recording was cut off before the file was closed.")
            log = cls(file, file.attrs, path)
            if len(log) < (planned := int(file.attrs.get("planned", 0))):
                warnings.warn(
                    f"{path} has only the first {len(log):,} of {planned:,} samples.", stacklevel=2
                )
            unless_sound.pop_all()
            return log

    @classmethod
    def _joined(cls, sources: Sequence["Log"], folder: Path | None) -> "ProbeLog":
        if not sources:
            raise InputError(
                f"{folder or 'The list'} has no logs ({', '.join(shards.SUFFIXES)}) in it."
            )
        logs = shards.in_order([cls.open(source) for source in sources])
        arrays = {
            name: shards.Joined([log._per_sample[name] for log in logs])
            for name in logs[0]._per_sample
        }
        return cls(logs[0]._shared | arrays, logs[0]._details, folder)

    def contents(self) -> dict[str, tuple[int, ...]]:
        """Each array with a row for every sample, and the shape of a row."""
        return {name: array.shape[1:] for name, array in sorted(self._per_sample.items())}

    @classmethod
    def from_arrays(
        cls,
        potentials: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        features: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        spikes: ArrayLike | None = None,
        axes: str | Sequence[str] | None = None,
        class_names: Sequence[str] | None = None,
    ) -> "ProbeLog":
        """A log in memory. `potentials` is (samples, steps, classes), or (samples, classes).

        Given each step's output `spikes`, the label is the class with most. `axes` states another
        order for both, such as `"steps,samples,classes"`.
        """
        given = {"potentials": potentials, "labels": labels, "features": features, "groups": groups}
        given |= {"spikes": spikes, "axes": axes, "class_names": class_names}
        try:
            arrays = {name: np.asarray(a) for name, a in given.items() if a is not None}
        except ValueError:
            raise InputError(
                "All samples need the same number of steps, classes and features."
            ) from None
        return cls(in_our_order(arrays), {})

    @classmethod
    def from_state_probe(
        cls,
        series: Any,
        neurons: int,
        steps: int,
        *,
        interval: int | None = None,
        delay: int = 0,
        labels: ArrayLike | None = None,
    ) -> "ProbeLog":
        """A log from Loihi's `StateProbe` on a silent readout's `v`, or from its `time_series`.

        A sample starts every `interval` steps, and reaches the readout after `delay`: one step for
        each synapse process on the way. Given labels, any samples past them are dropped.
        """
        series = getattr(series, "time_series", series)
        potentials = probe_potentials(series, neurons, steps, interval, delay)
        return cls.from_arrays(
            potentials[: None if labels is None else len(np.asarray(labels))], labels
        )

    def save(self, path: PathLike) -> None:
        """Write it as a probe log, atomically."""
        columns = self._columns | {"file_names": self.file_names}
        with write_log(path, self.spec, self.target, self.first_row, len(self)) as log:
            for traces in self.chunks():
                rows = slice(log.samples, log.samples + len(traces))
                log.append(traces, **{n: c[rows] for n, c in columns.items() if c is not None})

    def __len__(self) -> int:
        return len(self._arrays["potentials"])

    def __str__(self) -> str:
        return str(self.path or "the log")

    @cached_property
    def file_names(self) -> Array | None:
        """Where the samples came from a file each."""
        return None if self._file_names is None else np.array(names(self._file_names[()]), object)

    def class_name(self, label: int) -> str:
        """Its name where the data had one, and otherwise its number."""
        known = self.class_names or ()
        return known[label] if label < len(known) else str(label)

    def require_labels(self, purpose: str) -> Array:
        """The labels, or an error that says what needs them."""
        if self.labels is None:
            raise InputError(f"{self} has no labels, which {purpose} needs.")
        return self.labels

    def read(self, rows: slice = slice(None), *, features: bool = True) -> Traces:
        """The traces of a run of rows."""
        spec, first = self.spec, rows.indices(len(self))[0]
        with self._naming_the_file():
            parts = {
                name: numbers(name, array[rows], first)
                for name, array in self._arrays.items()
                if features or name != "features"
            }
            parts["potentials"] = _plain(parts["potentials"]).reshape(-1, spec.steps, spec.classes)
            if spec.spiking:
                parts["spike_counts"] = parts["spike_counts"].astype(np.int32)
            if "features" in parts:
                parts["features"] = parts["features"].reshape(-1, spec.features)
            for name in {"potentials", "features"} & set(parts):
                if parts[name].dtype.kind == "f":
                    modest = np.abs(parts[name]) <= np.float64(_LARGEST)
                    check_each(name, parts[name], modest, f"within ±{_LARGEST:g}", first)
            if spec.neuron_classes is not None:
                top = parts["top_neurons"]
                known = (top >= 0) & (top < len(spec.neuron_classes))
                check_each("top_neurons", top, known, "neurons of the readout", first)
        return Traces(spec, **parts)

    def chunks(self, rows: Array | None = None, *, features: bool = True) -> Iterator[Traces]:
        """The traces of all rows, or of `rows` in rising order, a bounded amount at a time."""
        spec = self.spec
        width = (
            spec.steps * (spec.classes * (1 + spec.spiking) + spec.ranks) + spec.features * features
        )
        for span in spans(len(self), max(1, _CHUNK_VALUES // width)):
            if rows is None:
                yield self.read(span, features=features)
            elif len(wanted := rows[slice(*rows.searchsorted([span.start, span.stop]))]):
                yield self.read(span, features=features)[wanted - span.start]

    @cached_property
    def identity(self) -> Identity:
        """The hashes by which rows are recognised."""
        chunks = self.chunks(features=self.input_ids is None)
        return Identity.of(chunks, self.input_ids, self.labels, self.groups)

    def _naming_the_file(self) -> AbstractContextManager[None]:
        return reading(self.path, _EXPECTED) if self.path and self.path.is_file() else nullcontext()


Log = ProbeLog | PathLike | Sequence["ProbeLog | PathLike"]


def _whole(arrays: Mapping[str, Any], name: str) -> Array | None:
    return np.asarray(arrays[name][()]) if name in arrays else None


def _column(arrays: Mapping[str, Any], name: str, samples: int, dtype: type) -> Array | None:
    column = _whole(arrays, name)
    if column is not None and column.shape != (samples,):
        raise InputError(f"{name} has shape {column.shape}, but there are {samples} samples.")
    return None if column is None else column.astype(dtype)


def _plain(potentials: Array) -> Array:
    """Potentials as int32 or float64, which hold every type that simulators use."""
    return potentials.astype(
        np.int32 if np.can_cast(potentials.dtype, np.int32) else np.float64, order="C"
    )

"""Reading probe logs: our HDF5 files, and `.npz` files or arrays from any simulator."""

import os
import warnings
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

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
from lava_reject.errors import InputError
from lava_reject.logs import shards
from lava_reject.logs.entries import EXPECTED, open_entries
from lava_reject.logs.foreign import in_our_order, probe_potentials
from lava_reject.logs.identity import Identity
from lava_reject.logs.layout import trace_spec
from lava_reject.logs.mix_ups import are_probabilities, check_values
from lava_reject.logs.order import come_by_class
from lava_reject.logs.traces import ARRAYS, Traces
from lava_reject.logs.writer import write_log
from lava_reject.runtime.parallel import spans
from lava_reject.storage.files import PathLike, reading

_CHUNK_VALUES = 2**22
_LARGEST = 1e15  # Squares and their sums must fit in float32.
_SHARED = ("neuron_classes", "resting", "class_names", "counted", "axis_order", "valid_steps")


class ProbeLog:
    """The traces of many samples. Those in an HDF5 file stay on disk, and are read in chunks.

    Make one with `open`, `from_arrays` or `from_state_probe`. `len(log)` counts its samples.

    Attributes:
        spec: The steps, classes and features of every trace.
        labels, groups: Each sample's true class and its group's number, shaped (samples,); or None.
        class_names: A name for each class, or None.
        trained_on, training_split: For each sample, whether the network was trained on it; and
            whether it came from a training split, where the network does not know its training set.
        first_row: The row of the data set at which the log starts.
        path: Its file or folder, or None.
    """

    def __init__(
        self, arrays: Mapping[str, Any], details: Mapping[str, Any], path: Path | None = None
    ) -> None:
        """`arrays` and `details` are the datasets and attributes of a probe log."""
        self.path = path
        self._arrays = {name: arrays[name] for name in ARRAYS if name in arrays}
        labels, groups = (_whole(arrays, name) for name in ("labels", "groups"))
        self.spec = trace_spec(arrays, details, labels)
        if "format_version" not in details:
            check_values(arrays, labels)
        self.labels = None if labels is None else class_labels(labels, len(self), self.spec.classes)
        self.groups = None if groups is None else group_numbers(groups, len(self))
        self.class_names = self.spec.class_names
        self._planned = int(details.get("planned", 0))
        self._file_names = arrays.get("file_names")
        if self._file_names is not None and self._file_names.shape != (len(self),):
            raise InputError(f"file_names must list {len(self)} names.")
        self.target: str | None = details.get("target")
        self.first_row = int(details.get("first_row", 0))
        self.input_ids = _column(arrays, "input_ids", len(self), np.uint64)
        self.trained_on = _flags(arrays, "trained_on", len(self))
        self.training_split = _flags(arrays, "training_split", len(self))
        self._details, self._shared = dict(details), {n: arrays[n] for n in _SHARED if n in arrays}
        columns = {"labels": self.labels, "groups": self.groups, "input_ids": self.input_ids}
        columns |= {"trained_on": self.trained_on, "file_names": self._file_names}
        columns["training_split"] = self.training_split
        self._columns = {name: column for name, column in columns.items() if column is not None}
        self._per_sample = self._arrays | self._columns

    @classmethod
    def open(cls, source: "Log") -> "ProbeLog":
        """Open a log.

        Args:
            source: A file that `record` wrote, or an `.npz` or HDF5 file with the arrays that
                `from_arrays` takes. A folder or a list is read as the shards of one log.

        Example:
            potentials = ProbeLog.open("test.h5").read(slice(5)).potentials
        """
        if isinstance(source, ProbeLog):
            return source
        if not isinstance(source, str | os.PathLike):
            if not isinstance(source, Iterable) or hasattr(source, "shape"):
                kind = type(source).__name__
                raise InputError(
                    f"A log is needed here; got a {kind}. `record` makes one from a network, and "
                    "ProbeLog.from_arrays from arrays."
                )
            if not source:
                raise InputError("The list has no logs in it.")
            return cls._joined(shards.in_order([cls.open(shard) for shard in source]), None)
        path = Path(source)
        if path.is_dir():
            return cls._joined(shards.in_folder(path, cls.open), path)
        with reading(path, EXPECTED), ExitStack() as unless_sound:
            log = cls(*open_entries(path, unless_sound), path)
            if len(log) < log._planned:
                warnings.warn(
                    f"{path} has only the first {len(log):,} of {log._planned:,} samples.",
                    stacklevel=2,
                )
            unless_sound.pop_all()
            return log

    @classmethod
    def _joined(cls, logs: Sequence["ProbeLog"], folder: Path | None) -> "ProbeLog":
        arrays = {
            name: shards.Joined([log._per_sample[name] for log in logs])
            for name in logs[0]._per_sample
        }
        shared = ChainMap(*(log._shared for log in logs))
        planned = {"planned": sum(max(log._planned, len(log)) for log in logs)}
        return cls({**shared, **arrays}, logs[0]._details | planned, folder)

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
        valid_steps: ArrayLike | None = None,
    ) -> "ProbeLog":
        """A log in memory, from any simulator's arrays.

        Args:
            potentials: The readout's, shaped (samples, steps, classes); or a classifier's outputs,
                shaped (samples, classes).
            labels: Shaped (samples,) or, one-hot, (samples, classes).
            features: What enters the last layer, such as spike counts, shaped (samples, ...).
            groups: A number or name for each sample, shared by those that are not independent.
            spikes: Each step's output spikes, shaped like `potentials`. The label is then the class
                with most. Without `potentials`, their running counts stand in.
            axes: Another order for `potentials` and `spikes`, such as `"steps,samples,classes"`.
            class_names: A name for each class.
            valid_steps: How many steps are not padding, for all samples or for each. A sample's
                last potentials are held after them.

        Example:
            >>> log = ProbeLog.from_arrays([[[1, 0], [3, 1]], [[0, 1], [1, 4]]], labels=[0, 1])
            >>> log.read().predicted.tolist()
            [0, 1]
        """
        given = {"potentials": potentials, "labels": labels, "features": features, "groups": groups}
        given |= {"spikes": spikes, "axes": axes, "class_names": class_names}
        given["valid_steps"] = valid_steps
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

        Args:
            series: The probe, or an array shaped (neurons, time) or (neurons * time,).
            neurons, steps: The readout's size, and the steps of one sample.
            interval: A sample starts every so many steps. By default, `steps`.
            delay: When a sample reaches the readout: one step for each synapse process on the way.
            labels: Shaped (samples,). Any samples past them are dropped.

        Example:
            >>> len(ProbeLog.from_state_probe(np.arange(24), neurons=2, steps=4))
            3
        """
        series = getattr(series, "time_series", series)
        potentials = probe_potentials(series, neurons, steps, interval, delay)
        kept = potentials[: None if labels is None else len(np.asarray(labels))]
        return cls.from_arrays(kept, labels, axes="samples,steps,classes", valid_steps=steps)

    def save(self, path: PathLike) -> None:
        """Write it to `path` as a probe log, atomically, as in `log.save("log.h5")`."""
        columns = self._columns | {"file_names": self.file_names}
        planned = max(self._planned, len(self))
        with write_log(path, self.spec, self.target, self.first_row, planned) as log:
            for traces in self.chunks():
                rows = slice(log.samples, log.samples + len(traces))
                log.append(traces, **{n: c[rows] for n, c in columns.items() if c is not None})

    def __len__(self) -> int:
        return len(self._arrays["potentials"])

    def __str__(self) -> str:
        return str(self.path or "the log")

    def __repr__(self) -> str:
        spec = self.spec
        source = f" from {self.path}" if self.path else ""
        lines = [
            f"ProbeLog{source}: {len(self):,} samples, {spec.steps} steps, {spec.classes} classes",
            "arrays: " + ", ".join(_described(self._per_sample)),
            spec.class_names and "classes: " + shorten(", ".join(spec.class_names), 80),
            spec.fingerprint and f"network: {spec.fingerprint}, run on {self.target}",
        ]
        return "\n  ".join(line for line in lines if line)

    @cached_property
    def file_names(self) -> Array | None:
        """Each sample's file, shaped (samples,), where they came from a file each."""
        return None if self._file_names is None else np.array(names(self._file_names[()]), object)

    def class_name(self, label: int) -> str:
        """The name of the class `label` where the data had one, and otherwise its number."""
        known = self.class_names or ()
        return known[label] if label < len(known) else str(label)

    def require_labels(self, purpose: str) -> Array:
        """The labels to fit on, shaped (samples,), or an error that says `purpose` needs them.

        A log that a policy can be applied to, but not made from, is refused too.
        """
        if self.labels is None:
            raise InputError(f"{self} has no labels, which {purpose} needs.")
        if self._why_unfit:
            raise InputError(f"{self} is unfit for {purpose}: {self._why_unfit}")
        return self.labels

    @cached_property
    def _why_unfit(self) -> str | None:
        if len(self) < self._planned and self.labels is not None and come_by_class(self.labels):
            return (
                f"it has only {len(self):,} of {self._planned:,} samples, which come class by "
                "class. Finish the recording: the same command resumes it."
            )
        new = "format_version" not in self._details or self._details["format_version"] >= 3
        if new and not self.spec.fingerprint and are_probabilities(self._arrays["potentials"]):
            return (
                "its potentials are probabilities, which crowd at 1 and rank errors poorly. Pass "
                "the logits, or np.log(potentials.astype(float).clip(1e-300)), here and wherever "
                "the policy is used."
            )
        return None

    def read(self, rows: slice = slice(None), *, features: bool = True) -> Traces:
        """The traces of a run of rows, in memory.

        Args:
            rows: By default, all.
            features: Whether to read the features, which are most of a log's bytes.

        Example:
            >>> ProbeLog.from_arrays(np.ones((9, 4, 3))).read(slice(2, 7)).potentials.shape
            (5, 4, 3)
        """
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
        """The traces, a bounded amount at a time.

        Args:
            rows: Rising row numbers. By default, all.
            features: Whether to read the features.

        Example:
            >>> sum(len(traces) for traces in ProbeLog.from_arrays(np.ones((9, 4, 3))).chunks())
            9
        """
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
        return reading(self.path, EXPECTED) if self.path and self.path.is_file() else nullcontext()


Log = ProbeLog | PathLike | Sequence["ProbeLog | PathLike"]


def _described(arrays: Mapping[str, Any]) -> Iterator[str]:
    """Each array's name and shape, but for flags that no sample has."""
    for name, array in arrays.items():
        if name not in ("trained_on", "training_split") or array.any():
            yield f"{name} {array.shape}"


def _whole(arrays: Mapping[str, Any], name: str) -> Array | None:
    return np.asarray(arrays[name][()]) if name in arrays else None


def _column(arrays: Mapping[str, Any], name: str, samples: int, dtype: type) -> Array | None:
    column = _whole(arrays, name)
    if column is not None and column.shape != (samples,):
        raise InputError(f"{name} has shape {column.shape}, but there are {samples} samples.")
    return None if column is None else column.astype(dtype)


def _flags(arrays: Mapping[str, Any], name: str, samples: int) -> Array:
    flags = _column(arrays, name, samples, np.bool_)
    return np.zeros(samples, np.bool_) if flags is None else flags


def _plain(potentials: Array) -> Array:
    """Potentials as int32 or float64, which hold every type that simulators use."""
    return potentials.astype(
        np.int32 if np.can_cast(potentials.dtype, np.int32) else np.float64, order="C"
    )

"""Writing a probe log, batch by batch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from lava_reject.arrays import Array
from lava_reject.files import PathLike, keeping_finished
from lava_reject.logs.log import FORMAT_VERSION
from lava_reject.logs.traces import Traces, TraceSpec

_CHUNK_BYTES = 2**18


class LogWriter:
    """Appends samples to an open log."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        self._open: dict[str, h5py.Dataset] = {}  # Closing one would flush its last chunk.
        self.samples = 0

    def append(self, traces: Traces, **columns: Array | None) -> None:
        """Add a batch, with its `labels`, `groups`, `input_ids` and `trained_on` where known."""
        arrays = traces.arrays() | {name: a for name, a in columns.items() if a is not None}
        if traces.spec.neuron_classes is not None:
            narrow = np.min_scalar_type(len(traces.spec.neuron_classes))
            arrays["top_neurons"] = arrays["top_neurons"].astype(narrow)
        if (counts := traces.spike_counts) is not None:
            # A class with one neuron spikes at most once a step. An imported log's may count more.
            single = traces.spec.fingerprint and not traces.spec.pooled
            arrays["spike_counts"] = counts.astype(
                np.min_scalar_type(traces.spec.steps) if single else np.int32
            )
        end = self.samples + len(traces)
        for name, array in arrays.items():
            if name not in self._open:
                self._open[name] = self._create(name, array)
            stored = self._open[name]
            stored.resize(end, axis=0)
            stored[self.samples : end] = array
        self.samples = end

    def finish(self) -> None:
        """Drop any batch that was only partly appended, and mark the log as whole."""
        for stored in self._open.values():
            stored.resize(self.samples, axis=0)
        del self._file.attrs["unfinished"]

    def _create(self, name: str, array: Array) -> h5py.Dataset:
        row = array.shape[1:]
        rows = min(4096, max(1, _CHUNK_BYTES // array[:1].nbytes))
        return self._file.create_dataset(
            name,
            shape=(0, *row),
            dtype=h5py.string_dtype() if array.dtype == object else array.dtype,
            maxshape=(None, *row),
            chunks=(rows, *row),
            # Features are most of the bytes, and compressing them would slow recording down.
            **(
                {}
                if name in ("features", "file_names")
                else {"compression": "lzf", "shuffle": True}
            ),
        )


@contextmanager
def write_log(
    path: PathLike,
    spec: TraceSpec,
    target: str | None,
    first_row: int,
    class_names: tuple[str, ...] | None = None,
) -> Iterator[LogWriter]:
    """Yield a writer. The log appears at `path` only when the block ends without an error.

    If a run breaks off, the finished samples are kept beside it, as `keeping_finished` says.
    """
    writer = None
    kept = keeping_finished(path, lambda: writer.samples if writer else 0)
    with kept as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs.update(format_version=FORMAT_VERSION, unfinished=True)
        setup = spec.setup and json.dumps(spec.setup.chosen())
        known = {"fingerprint": spec.fingerprint, "target": target, "setup": setup}
        file.attrs.update({name: text for name, text in known.items() if text}, first_row=first_row)
        if class_names is not None:
            file["class_names"] = class_names
        for name in ("neuron_classes", "resting"):
            if getattr(spec, name) is not None:
                file[name] = getattr(spec, name)
        writer = LogWriter(file)
        try:
            yield writer
        finally:
            writer.finish()

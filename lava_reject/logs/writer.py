"""Writing a probe log, batch by batch."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import RunError
from lava_reject.logs.resuming import Bookmark, Checksum, Columns
from lava_reject.logs.traces import Traces, TraceSpec
from lava_reject.storage.files import PathLike
from lava_reject.storage.schemas import VERSIONS
from lava_reject.storage.streams import is_stream
from lava_reject.storage.writing import atomic, keeping_finished

_CHUNK_BYTES = 2**18


class LogWriter:
    """Appends samples to an open log."""

    def __init__(self, file: h5py.File, scratch: Path, bookmark: Bookmark | None) -> None:
        self._file, self._scratch, self._bookmark = file, scratch, bookmark
        self._open: dict[str, h5py.Dataset] = {}  # Closing one would flush its last chunk.
        self._checksum = Checksum()
        self._whole = 0, 0  # The rows and their checksum, after the last whole batch.

    @property
    def samples(self) -> int:
        return self._whole[0]

    def append(self, traces: Traces, **columns: Array | None) -> None:
        """Add a batch, with `columns` such as `labels`. One may replace an array of the traces."""
        spec = traces.spec
        arrays = traces.arrays() | {name: a for name, a in columns.items() if a is not None}
        if spec.neuron_classes is not None:
            narrow = np.min_scalar_type(len(spec.neuron_classes))
            arrays["top_neurons"] = arrays["top_neurons"].astype(narrow)
        self._store(arrays)
        self.mark()

    def resume(self, same_inputs: Callable[[slice, Array], bool]) -> None:
        """Start with the rows of an earlier try. `same_inputs` checks their input hashes."""
        for arrays in self._bookmark.salvage(same_inputs) if self._bookmark else ():
            self._store(arrays)
        self.mark(now=True)

    def predicted(self) -> Array:
        """The labels of the rows so far."""
        standing = self._open.get("spike_counts", self._open.get("potentials"))
        return np.zeros(0, np.int64) if standing is None else standing[:, -1].argmax(axis=1)

    def mark(self, now: bool = False) -> None:
        if self._bookmark is not None:
            self._bookmark.mark(self._scratch, *self._whole, self._file.flush, now)

    def finish(self) -> None:
        """Drop any batch that was only partly appended, mark the log as closed, and flush it."""
        for stored in self._open.values():
            stored.resize(self.samples, axis=0)
        self._file.attrs.pop("unfinished", None)
        self._file.flush()

    def _store(self, arrays: Columns) -> None:
        end = self.samples + len(arrays["potentials"])
        for name, array in arrays.items():
            if name not in self._open:
                self._open[name] = self._create(name, array)
            stored = self._open[name]
            stored.resize(end, axis=0)
            stored[self.samples : end] = array
        if self._bookmark is not None:
            self._checksum.add(arrays)
        self._whole = end, self._checksum.value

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
    planned: int,
    run: str | None = None,
) -> Iterator[LogWriter]:
    """Yield a writer for `planned` samples. The log appears at `path` only when all went well.

    If it breaks off, the finished samples are kept beside it, as `keeping_finished` says. Given a
    hash of the `run`, it can then be resumed.
    """
    stream, readable = is_stream(path), 0
    bookmark = None if run is None or stream else Bookmark(Path(path), run)

    def finished() -> int:
        """The rows of a log that could be closed, or else those that resuming can salvage."""
        return readable or (bookmark.rows if bookmark else 0)

    kept = atomic(path) if stream else keeping_finished(path, finished, bookmark is not None)
    with kept as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs.update(format_version=VERSIONS["log"], unfinished=True)
        setup = spec.setup and json.dumps(spec.setup.chosen())
        known = {"fingerprint": spec.fingerprint, "target": target, "setup": setup}
        file.attrs.update({name: text for name, text in known.items() if text})
        file.attrs.update(first_row=first_row, planned=planned)
        shared = {"neuron_classes": spec.neuron_classes, "resting": spec.resting}
        alike = {"class_names": spec.class_names, "counted": spec.counted or None}
        for name, values in (shared | alike).items():
            if values is not None:
                file[name] = values
        writer = LogWriter(file, scratch, bookmark)
        try:
            try:
                yield writer
                writer.finish()
            except (RunError, KeyboardInterrupt):
                writer.finish()
                readable = writer.samples
                with suppress(OSError):
                    writer.mark(now=True)
                raise
        except BaseException:
            if not readable:
                _abandon(file)
            raise
    if bookmark is not None:
        bookmark.finish()


def _abandon(file: h5py.File) -> None:
    """Drop what is still unwritten. HDF5 crashes at exit if it could not close a dataset."""
    with Path(os.devnull).open("r+b") as nowhere:
        os.dup2(nowhere.fileno(), file.id.get_vfd_handle())
    with suppress(OSError, RuntimeError):
        file.close()

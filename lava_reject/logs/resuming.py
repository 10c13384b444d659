"""Lets a recording that broke off go on where it stopped.

Every few seconds the log so far is flushed, and a small file beside it notes its rows and
their checksum. A killed process may leave the log damaged, so resuming copies only the rows
that still match, into a new file.
"""

import json
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lava_reject.arguments.arrays import Array, integers
from lava_reject.runtime.parallel import spans
from lava_reject.storage.files import DAMAGE, parsing
from lava_reject.storage.hdf5 import check_contents, holds_array
from lava_reject.storage.schemas import VERSIONS
from lava_reject.storage.writing import abandoned, atomic, cut_off_name, partial_name

SECONDS = 2.0
_BATCH_BYTES = 2**24
Columns = dict[str, Array]


class Checksum:
    """Of all rows so far, however they were batched."""

    def __init__(self) -> None:
        self._sums: dict[str, int] = {}

    def add(self, columns: Columns) -> None:
        for name, array in columns.items():
            if array.dtype != object:
                self._sums[name] = zlib.crc32(
                    np.ascontiguousarray(array).data, self._sums.get(name, 0)
                )

    @property
    def value(self) -> int:
        return zlib.crc32(json.dumps(self._sums, sort_keys=True).encode())


class Bookmark:
    """The notes for one output. `run` is a hash of all that decides the log, but the inputs."""

    def __init__(self, output: Path, run: str) -> None:
        self._output, self._run = output.resolve(), run
        self.path = self._output.with_name(f".resume-{self._output.name}.json")
        self._marks: list[tuple[int, int]] = []
        self._due = time.monotonic() + SECONDS
        self._old: Path | None = None

    @property
    def rows(self) -> int:
        """How many rows have been noted, and so could be resumed."""
        return self._marks[-1][0] if self._marks else 0

    def mark(
        self, scratch: Path, rows: int, checksum: int, flush: Callable[[], None], now: bool = False
    ) -> None:
        """Note the rows in `scratch`, if it is time to."""
        if not (rows and (now or time.monotonic() >= self._due)):
            return
        flush()
        marks = [*self._marks[-7:], (rows, checksum)]
        note = {"format_version": VERSIONS["resume note"], "run": self._run, "file": scratch.name}
        with atomic(self.path) as written:
            written.write_text(json.dumps({**note, "marks": marks}))
        self._marks, self._due = marks, time.monotonic() + SECONDS
        self._drop_old()

    def salvage(self, same_inputs: Callable[[slice, Array], bool]) -> Iterator[Columns]:
        """The sound rows of an earlier try, batch by batch."""
        sound = 0
        with suppress(*DAMAGE), ExitStack() as files:
            name, marks = self._noted()
            kept = [old for old in abandoned(self._output) if old.name == name]
            kept += filter(Path.exists, [cut_off_name(self._output)])
            self._old = kept[0] if kept else partial_name(self._output)
            with parsing():
                file = files.enter_context(h5py.File(self._old, "r"))
            check_contents(file)
            checksum, start = Checksum(), 0
            for rows, expected in marks:
                for span, columns in _batches(file, start, rows):
                    checksum.add(columns)
                    ids = columns.get("input_ids", np.zeros(0))
                    if ids.shape != (span.stop - span.start,) or not same_inputs(span, ids):
                        raise ValueError("its rows are of other inputs")
                if checksum.value != expected:
                    break
                sound = start = rows
        if not sound:
            self._old = None
            return
        with h5py.File(self._old, "r") as file:
            yield from (columns for _, columns in _batches(file, 0, sound))

    def _noted(self) -> tuple[object, list[list[int]]]:
        """The file and the marks of an earlier try at this run."""
        with parsing():
            note = json.loads(self.path.read_text())
        match note:
            case {"format_version": version, "run": self._run, "file": name, "marks": marks}:
                pairs = integers("marks", marks, 0, 2**32, np.int64).reshape(-1, 2)
                if version == VERSIONS["resume note"]:
                    return name, pairs.tolist()
        raise ValueError("it is no note of this run")

    def finish(self) -> None:
        self._drop_old()
        self.path.unlink(missing_ok=True)

    def _drop_old(self) -> None:
        if self._old is not None:
            self._old.unlink(missing_ok=True)
            self._old = None
        cut_off_name(self._output).unlink(missing_ok=True)  # The note no longer describes it.


def _batches(file: Any, start: int, stop: int) -> Iterator[tuple[slice, Columns]]:
    growing = {n: a for n, a in file.items() if holds_array(a) and a.maxshape[:1] == (None,)}
    size = sum(array.dtype.itemsize * int(np.prod(array.shape[1:])) for array in growing.values())
    for span in spans(stop - start, max(1, _BATCH_BYTES // max(size, 1))):
        rows = slice(start + span.start, start + span.stop)
        yield rows, {name: array[rows] for name, array in growing.items()}

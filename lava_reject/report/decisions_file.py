"""The CSV file of decisions."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lava_reject.arguments.arrays import Array
from lava_reject.policy import Decisions, Reason
from lava_reject.storage.files import PathLike
from lava_reject.storage.writing import keeping_finished

COLUMNS = ("sample", "label", "accepted", "confidence", "step", "reason")
_REASONS = {reason.value: str(reason) for reason in Reason}


@contextmanager
def write_decisions(
    path: PathLike | None, first_row: int, named: Any = None, staged: bool = False
) -> Iterator[Callable[..., None]]:
    """Yield a function that appends a batch. Without a path, it does nothing.

    `named` is a log or data set whose class and file names to add. If `staged`, each batch is
    given with which of its samples a chain passed on.
    """
    if path is None:
        yield lambda *batch: None
        return
    written = 0

    def append(batch: Decisions, passed: Array | None = None) -> None:
        nonlocal written
        samples = range(first_row + written, first_row + written + len(batch))
        numbers = (batch.label, batch.accepted.astype(int), batch.confidence, batch.step)
        reasons = map(_REASONS.get, batch.reason.tolist())
        columns: list[Any] = [samples, *(column.tolist() for column in numbers), reasons]
        if passed is not None:
            columns.append((1 + passed).tolist())
        if named is not None:
            classes, files = dict(enumerate(named.class_names or ())), named.file_names
            columns.append(_as_text(classes.get(label, "")) for label in batch.label.tolist())
            columns.append(_as_text("" if files is None else files[n - first_row]) for n in samples)
        table.writerows(zip(*columns, strict=True))
        written += len(batch)

    with (
        keeping_finished(path, lambda: written) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n")
        table.writerow(COLUMNS + ("stage",) * staged + ("class", "file") * (named is not None))
        yield append


def _as_text(name: str) -> str:
    """A spreadsheet would run some names as formulas, even after a semicolon or a line break."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", name)

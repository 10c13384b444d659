"""The CSV file of decisions."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from lava_reject.arguments.arrays import Array
from lava_reject.evaluation.stream import Settled
from lava_reject.policy import Reason
from lava_reject.storage.files import PathLike
from lava_reject.storage.writing import keeping_finished

COLUMNS = ("sample", "label", "accepted", "confidence", "step", "reason")
_REASONS = {reason.value: str(reason) for reason in Reason}


class Names(NamedTuple):
    """Of the classes, and of each sample's file, where those are known."""

    classes: Sequence[str] | None
    files: Array | None


@contextmanager
def write_decisions(
    path: PathLike | None, first_row: int, names: Names | None, staged: bool
) -> Iterator[Callable[[Settled], None]]:
    """Yield a function that appends a batch. Without a path, it does nothing.

    A chain's file is `staged`.
    """
    if path is None:
        yield lambda batch: None
        return
    written = 0

    def append(settled: Settled) -> None:
        nonlocal written
        batch, rows = settled.decisions, range(written, written + len(settled.decisions))
        numbers = (batch.label, batch.accepted.astype(int), batch.confidence, batch.step)
        columns: list[Any] = [(first_row + row for row in rows), *(one.tolist() for one in numbers)]
        columns.append(map(_REASONS.get, batch.reason.tolist()))
        if staged:
            columns.append((1 + settled.passed).tolist())
        if names is not None:
            classes, files = dict(enumerate(names.classes or ())), names.files
            columns.append(_as_text(classes.get(label, "")) for label in batch.label.tolist())
            columns.append(_as_text("" if files is None else files[row]) for row in rows)
        table.writerows(zip(*columns, settled.alarms.tolist(), strict=True))
        written += len(batch)

    with (
        keeping_finished(path, lambda: written) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*COLUMNS, *("stage",) * staged, *("class", "file") * bool(names), "alarm"])
        yield append


def _as_text(name: str) -> str:
    """A spreadsheet would run some names as formulas, even after a semicolon or a line break."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", name)

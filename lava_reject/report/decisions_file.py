"""The CSV file of decisions."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lava_reject.files import PathLike, keeping_finished
from lava_reject.policy import Decisions, Reason

COLUMNS = ("sample", "label", "accepted", "confidence", "step", "reason")
_REASONS = {reason.value: str(reason) for reason in Reason}


@contextmanager
def write_decisions(path: PathLike | None, first_row: int) -> Iterator[Callable[[Decisions], None]]:
    """Yield a function that appends a batch. Without a path, it does nothing."""
    if path is None:
        yield lambda batch: None
        return
    written = 0

    def append(batch: Decisions) -> None:
        nonlocal written
        samples = range(first_row + written, first_row + written + len(batch))
        numbers = (batch.label, batch.accepted.astype(int), batch.confidence, batch.step)
        reasons = map(_REASONS.get, batch.reason.tolist())
        table.writerows(
            zip(samples, *(column.tolist() for column in numbers), reasons, strict=True)
        )
        written += len(batch)

    with keeping_finished(path, lambda: written) as scratch, scratch.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(COLUMNS)
        yield append

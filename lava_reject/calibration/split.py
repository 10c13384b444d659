"""Which rows of a log fit a policy, and which check it."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array, integers
from lava_reject.calibration.rows import Rows, first_occurrences, outside_reference, unit_name
from lava_reject.data.dataset import row_span
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog

FITTING_SHARE = 0.4  # Of the rows, for a score that has more than one number to fit.
_MOST_FITTING_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Split:
    """`usable` is `fitting` and `checking`. `certifying` are checking rows that are independent."""

    usable: Rows
    fitting: Rows
    checking: Rows
    certifying: Rows
    repeats: Array  # Further rows of samples that are among the usable ones.
    left_out: int
    unit: str  # What counts as independent, in words.

    @classmethod
    def of(
        cls,
        log: ProbeLog,
        rows: slice | str | Array | None,
        reference: ProbeLog | None,
        share: float,
        seed: int,
    ) -> "Split":
        """`share` of the usable rows go to fitting."""
        offered = offered_rows(rows, len(log))
        unseen = offered[~log.trained_on[offered]]
        if not len(unseen):
            raise InputError(
                f"{log} holds only samples that the network was trained on, where it errs less "
                "than it will in use. Record held-out samples, and pass this log as the reference."
            )
        unseen = outside_reference(log, unseen, reference)
        usable = Rows.shuffled(log, first_occurrences(log, unseen), seed)
        fitting, checking = usable[usable.rows < 0], usable
        if share:
            fitting, checking = usable.split(min(round(share * len(usable)), _MOST_FITTING_ROWS))
        return cls(
            usable,
            fitting,
            checking,
            certifying=checking.independent(log, usable.largest, seed),
            repeats=np.setdiff1d(unseen, usable.rows),
            left_out=len(offered) - len(usable),
            unit=unit_name(log),
        )


def offered_rows(rows: slice | str | Array | None, total: int) -> Array:
    """The rows that a run, a mask or a list stands for, in rising order."""
    if rows is None or isinstance(rows, slice | str):
        return np.arange(total)[row_span(slice(None) if rows is None else rows, total)]
    rows = np.asarray(rows)
    if rows.dtype == np.bool_:
        if rows.shape != (total,):
            raise InputError(f"A mask of rows must be shaped ({total},); got {rows.shape}.")
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise InputError("rows selects nothing.")
    return np.unique(integers("rows", rows, 0, total - 1, np.int64))

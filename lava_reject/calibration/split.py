"""Which rows of a log fit a policy, and which check it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array, integers
from lava_reject.calibration.rows import Rows, unit_name
from lava_reject.data.dataset import row_span
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog
from lava_reject.logs.census import Census
from lava_reject.logs.identity import Identity

FITTING_FRACTION = 0.4  # Of the rows, for a score that has more than one number to fit.
_MOST_FITTING_ROWS = 50_000
Selection = slice | str | Array | None


@dataclass(frozen=True, eq=False)
class Split:
    """`usable` is `fitting` and `checking`. `certifying` are checking rows that are independent.

    `left_out` rows repeat a usable one, or were seen before. They count only where they are wrong.
    """

    usable: Rows
    fitting: Rows
    checking: Rows
    certifying: Rows
    left_out: Array
    repeats: int  # How many of those repeat a usable row.
    pooled: Array  # The rows that stand for a stream, in the drift watch.
    seen: tuple[Identity, ...]  # What a policy from these rows has seen.
    unit: str  # What counts as independent, in words.

    @classmethod
    def of(
        cls,
        log: ProbeLog,
        rows: Selection,
        seen: Sequence[Identity],
        trained_on: Array,
        fraction: float,
        seed: int,
    ) -> "Split":
        """A `fraction` of the usable rows go to fitting. `seen` is what a reference holds.

        `trained_on` marks the log's rows that a network was trained on.
        """
        offered = offered_rows(rows, len(log))
        if trained_on[offered].all():
            raise InputError(
                f"{log} holds only samples that the network was trained on, where it errs less "
                "than it will in use. Record held-out samples, and pass this log as the reference."
            )
        identity = log.identity[offered]
        census = Census.of(identity, seen, trained_on[offered], calibrating=True)
        if not census.new.any():
            renumber = " If equal group numbers mean different groups in the two, renumber them."
            raise InputError(
                f"Every usable row of {log}, or its group, is also in the reference or was used by "
                "a given policy. Leave that out, or record other samples."
                + renumber
                * bool(census.unseen.any())
            )
        usable = Rows.shuffled(log, offered[census.first], seed)
        fitting, checking = usable[usable.rows < 0], usable
        if fraction:
            fitting, checking = usable.split(min(round(fraction * len(usable)), _MOST_FITTING_ROWS))
        # A common input keeps its weight in the pool: its rows are drawn as checking rows were.
        drawn = np.random.default_rng([seed, 3]).random(len(offered)) < len(checking) / len(usable)
        pooled = np.where(census.first, np.isin(offered, checking.rows), drawn)
        if log.groups is not None:
            pooled = np.isin(log.groups[offered], log.groups[checking.rows])
        return cls(
            usable,
            fitting,
            checking,
            certifying=checking.independent(log, usable.largest, seed),
            left_out=offered[~census.first],
            repeats=int((census.new & ~census.first).sum()),
            pooled=offered[pooled & census.watched],
            seen=(identity, *seen),
            unit=unit_name(log),
        )


def refuse_training_split(log: ProbeLog, rows: Selection, held_out: bool) -> None:
    """A network that does not know its training set was probably trained on a training split."""
    if not held_out and (count := log.training_split[offered_rows(rows, len(log))].sum()):
        raise InputError(
            f"{count:,} rows of {log} are from a training split, and the network does not say what "
            "it was trained on. It errs less on its training set than it will in use, so record "
            "other samples. If it never trained on these, pass --held-out."
        )


def offered_rows(rows: Selection, total: int) -> Array:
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

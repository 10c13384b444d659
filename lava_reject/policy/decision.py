"""What a policy says about samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import overload

import numpy as np

from lava_reject.arguments.arrays import Array


class Reason(IntEnum):
    """Why a sample was answered or rejected."""

    CONFIDENT = 1
    CONFIDENT_EARLY = 2
    UNSURE = 3
    UNSURE_EARLY = 4
    SILENT = 5
    AFTER_ALARM = 6

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Decision:
    """What a policy says about one sample.

    Attributes:
        label: The network's leading class at `step`, accepted or not.
        accepted: Whether that is an answer.
        confidence: The score; for an early decision, the log-odds that the label is right.
        step: When it was decided, from 0.
        reason: Why it was answered or rejected.
    """

    label: int
    accepted: bool
    confidence: float
    step: int
    reason: Reason


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    """The decisions on a batch: each field of a `Decision`, as an array shaped (samples,).

    Indexing and iterating give each `Decision`. A slice or a mask gives `Decisions`.

    Example:
        answers = decisions.label[decisions.accepted]
    """

    label: Array
    confidence: Array
    step: Array
    reason: Array

    @property
    def accepted(self) -> Array:
        return self.reason <= Reason.CONFIDENT_EARLY.value

    def __len__(self) -> int:
        return len(self.label)

    @overload
    def __getitem__(self, row: int) -> Decision: ...
    @overload
    def __getitem__(self, row: slice | Array) -> "Decisions": ...
    def __getitem__(self, row: int | slice | Array) -> "Decision | Decisions":
        if not isinstance(row, int | np.integer):
            return self.take(row)
        reason = Reason(self.reason[row])
        label, step = int(self.label[row]), int(self.step[row])
        return Decision(
            label, reason <= Reason.CONFIDENT_EARLY, float(self.confidence[row]), step, reason
        )

    def __iter__(self) -> Iterator[Decision]:
        return (self[row] for row in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decisions) and all(
            map(np.array_equal, self.columns(), other.columns())
        )

    def __repr__(self) -> str:
        return f"Decisions({len(self):,} samples, {self.accepted.sum():,} answered)"

    def withheld(self, rows: Array) -> "Decisions":
        """With the answers among a mask of `rows` rejected, because an alarm came before them."""
        reason = np.where(rows & self.accepted, np.int8(Reason.AFTER_ALARM), self.reason)
        return Decisions(self.label, self.confidence, self.step, reason)

    def columns(self) -> list[Array]:
        return [self.label, self.confidence, self.step, self.reason]

    @classmethod
    def empty(cls, samples: int) -> "Decisions":
        """Room for decisions that are filled in with `put`."""
        return cls(
            *(np.zeros(samples, dtype) for dtype in (np.int64, np.float64, np.int64, np.int8))
        )

    def take(self, rows: Array | slice) -> "Decisions":
        return Decisions(*(column[rows] for column in self.columns()))

    def put(self, rows: Array | slice, decisions: "Decisions") -> None:
        for column, values in zip(self.columns(), decisions.columns(), strict=True):
            column[rows] = values

    @classmethod
    def join(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Concatenate batches."""
        return cls(*map(np.concatenate, zip(*(part.columns() for part in parts), strict=True)))

"""Samples, with what is known about each."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, class_labels, group_numbers, names
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError
from lava_reject.runtime.parallel import spans

Rows = slice | str | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples, with what is known about each. `len(data)` counts them.

    Args:
        inputs: Images shaped (samples, height, width) or (samples, channels, height, width), or
            spikes shaped (samples, steps, ...).
        labels: Each sample's class, shaped (samples,), or one-hot, (samples, classes).
        groups: A number or name for each sample's subject or recording, shaped (samples,).
        first_row: Where these rows start in the data set that they were taken from.
        class_names: A name for each class.
        file_names: Each sample's file, shaped (samples,).
        training_split: Whether they are training data.

    Example:
        >>> Dataset(np.zeros((100, 28, 28)), np.arange(100) % 10).take("20:50")
        Dataset: 30 samples shaped (28, 28), 10 classes
    """

    inputs: Array
    labels: Array | None = None
    groups: Array | None = None
    first_row: int = 0
    class_names: tuple[str, ...] | None = None
    file_names: Array | None = None
    training_split: bool = False

    def __post_init__(self) -> None:
        inputs = self.inputs if isinstance(self.inputs, LazyFrames) else np.asarray(self.inputs)
        if inputs.ndim < 2 or 0 in inputs.shape:
            raise InputError(
                f"inputs must be shaped (samples, ...), not empty; got {inputs.shape}."
            )
        object.__setattr__(self, "inputs", inputs)
        if self.labels is not None:
            object.__setattr__(self, "labels", class_labels(self.labels, len(inputs)))
        if self.groups is not None:
            object.__setattr__(self, "groups", group_numbers(self.groups, len(inputs)))
        if self.class_names is not None:
            object.__setattr__(self, "class_names", names(self.class_names))

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        known = known_of(self.labels, self.groups)
        return f"Dataset: {len(self):,} samples shaped {self.inputs.shape[1:]}, {known}"

    def take(self, rows: Rows) -> "Dataset":
        """The rows from A up to, but not including, B: `"A:B"` or a slice."""
        if rows is None:
            return self
        span = row_span(rows, len(self))
        parts = {"inputs": self.inputs, "labels": self.labels, "groups": self.groups}
        parts["file_names"] = self.file_names
        taken: Any = {name: part[span] for name, part in parts.items() if part is not None}
        return replace(self, first_row=self.first_row + span.start, **taken)


def known_of(labels: Array | None, groups: Array | None) -> str:
    """How many classes and groups some samples have, for a repr."""
    classes = "no labels" if labels is None else f"{len(np.unique(labels)):,} classes"
    return classes if groups is None else f"{classes}, {len(np.unique(groups)):,} groups"


def row_span(rows: slice | str, total: int) -> slice:
    """Check a run of rows, given as `"A:B"` or a slice."""
    if isinstance(rows, str):
        try:
            start, stop = (int(end) if end.strip() else None for end in rows.split(":"))
        except ValueError:
            raise InputError(f"rows must look like 0:1000, 500: or :500; got {rows!r}.") from None
        rows = slice(start, stop)
    start, stop, step = rows.indices(total)
    ends = [abs(end) for end in (rows.start, rows.stop) if end is not None]
    if step != 1 or start >= stop or max(ends, default=0) > total:
        shown = ":".join("" if end is None else str(end) for end in (rows.start, rows.stop))
        raise InputError(f"rows {shown} is not a run of rows within 0:{total}.")
    return slice(start, stop)


def row_ids(rows: Array) -> Array:
    """A 64-bit hash of each row's values, the same whatever their type or shape."""
    size, digests = math.prod(rows.shape[1:]), []
    for span in spans(len(rows), max(1, 2**20 // size)):
        flat = np.ascontiguousarray(rows[span]).reshape(-1, size)
        batch: Iterable[Array] = flat
        if flat.dtype not in (np.uint8, np.bool_):
            wide = flat.astype("<f8") + 0.0  # Adding zero makes -0.0 plain.
            small = wide.clip(0, 255).astype(np.uint8)
            fits = (small == wide).all(axis=1)
            batch = (small[row] if fits[row] else wide[row] for row in range(len(wide)))
        digests += [hashlib.sha256(row.data).digest()[:8] for row in batch]
    return np.frombuffer(b"".join(digests), "<u8")

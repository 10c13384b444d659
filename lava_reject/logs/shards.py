"""Several logs of one network, read as one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError

SUFFIXES = (".h5", ".hdf5", ".npz")
_GLANCE = 8


class Joined:
    """Arrays one after another, which stay where they are. It takes runs of rows."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts, self._ends = parts, np.cumsum([len(part) for part in parts])
        self.shape = (int(self._ends[-1]), *parts[0].shape[1:])
        self.dtype = np.result_type(*(part.dtype for part in parts))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Array:
        start, stop, step = (slice(None) if rows == () else rows).indices(len(self))
        first, last = self._ends.searchsorted([start, stop - 1], "right").clip(
            max=len(self._ends) - 1
        )
        pieces = []
        for part, end in zip(self._parts[first : last + 1], self._ends[first:], strict=False):
            begin = end - len(part)
            skipped = start - begin if start >= begin else (start - begin) % step
            pieces.append(part[skipped : stop - begin : step])
        return np.concatenate(pieces, dtype=self.dtype)


def in_order(logs: Sequence[Any]) -> list[Any]:
    """By their first rows if those differ, and then they must follow on; or else as given."""
    for log in logs[1:]:
        reason = logs[0].spec.mismatch(log.spec)
        if not reason and log.contents() != logs[0].contents():
            reason = f"it has {log.contents()}, not {logs[0].contents()}"
        if not reason and log.spec.shift != logs[0].spec.shift:
            reason = f"its copies are shifted by {log.spec.shift}, not {logs[0].spec.shift}"
        if reason:
            raise InputError(f"{log} cannot be a shard beside {logs[0]}: {reason}.")
    if len({log.first_row for log in logs}) == 1:
        _check_starts(logs)
        return list(logs)
    ordered = sorted(logs, key=lambda log: log.first_row)
    for before, log in itertools.pairwise(ordered):
        if (end := before.first_row + len(before)) != log.first_row:
            raise InputError(
                f"{before} ends before row {end:,}, but the next shard, {log}, starts at row "
                f"{log.first_row:,}. One is {'missing' if end < log.first_row else 'there twice'}."
            )
    return ordered


def _check_starts(logs: Sequence[Any]) -> None:
    """Logs of different data sets all start at row 0, but not with the same inputs."""
    starts: dict[bytes, Any] = {}
    for log in logs:
        if log.input_ids is not None and len(np.unique(start := log.input_ids[:_GLANCE])) > 1:
            other = starts.setdefault(start.tobytes(), log)
            if other is not log:
                raise InputError(f"{other} and {log} start with the same samples. Remove one.")

"""Several logs of one network, read as one."""

import itertools
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs.entries import LOADERS, how_to_convert
from lava_reject.storage.files import natural_order
from lava_reject.storage.writing import partial_name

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


def files_in(folder: Path) -> list[Path]:
    """The logs in a folder, in the order of their names. It opens none of them."""
    files = (file for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    return sorted(files, key=natural_order)


def in_folder(folder: Path, open_log: Callable[[Path], Any]) -> list[Any]:
    """A folder's logs, opened and in order. A partial log is among them only where it fits."""
    files = files_in(folder)
    _check_the_rest(folder, files)
    superseded = {partial_name(file) for file in files}
    logs, partial = {}, [file for file in files if file.stem.endswith(".partial")]
    for file in files:
        try:
            if file in superseded:
                raise InputError(f"{file} has its finished log beside it.")
            logs[file] = open_log(file)
        except InputError as error:
            if file not in partial:
                raise
            warnings.warn(f"A partial log is left out. {error}", stacklevel=3)
    if not logs:
        raise InputError(f"{folder} has no logs ({', '.join(SUFFIXES)}) in it.")
    finished = [log for file, log in logs.items() if file not in partial]
    try:
        return in_order(list(logs.values()))
    except InputError as error:
        if len(finished) in (0, len(logs)):
            raise
        left_out = ", ".join(file.name for file in partial if file in logs)
        warnings.warn(f"Left out until its recording is resumed: {left_out}. {error}", stacklevel=3)
    return in_order(finished)


def _check_the_rest(folder: Path, shards: Sequence[Path]) -> None:
    """Refuse a file of another format that is named like a shard; name any other possible log."""
    stems = {shard.stem for shard in shards}
    patterns, unread = set(map(_name_pattern, stems)), []
    for other in sorted(set(folder.glob("[!.]*")) - set(shards)):
        suffix = other.suffix.lower()
        if other.is_dir():
            unread += [other.name + "/"] * bool(files_in(other))
        elif not other.is_file() or suffix in (".net", ".nir") or _holds_decisions(other):
            continue
        elif suffix not in LOADERS:
            unread += [other.name] * h5py.is_hdf5(other)
        elif other.stem not in stems:  # Or else it has been converted.
            if not shards or _name_pattern(other.stem) in patterns:
                raise InputError(f"{other}: {how_to_convert(other)} If it is no log, move it.")
            unread.append(other.name)
    if unread:
        warnings.warn(
            f"In {folder}, only files that end in {', '.join(SUFFIXES)} are shards. "
            f"Not read: {', '.join(unread)}.",
            stacklevel=4,
        )


def _name_pattern(stem: str) -> str:
    """What part-9 and part-10, or a and b, have in common."""
    return re.sub(r"[0-9]+|(?<![a-z])[a-z]$", "#", stem.lower())


def _holds_decisions(file: Path) -> bool:
    if file.suffix.lower() != ".csv":
        return False
    with file.open("rb") as table:
        return table.read(22) == b"sample,label,accepted,"


def in_order(logs: Sequence[Any]) -> list[Any]:
    """By their first rows if those differ, and then they must follow on; or else as given."""
    named = [log for log in logs if log.class_names]
    for log in named[1:]:
        if log.class_names != named[0].class_names:
            raise InputError(
                f"{log} cannot be a shard beside {named[0]}: its classes are "
                f"{', '.join(log.class_names)}, not {', '.join(named[0].class_names)}."
            )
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

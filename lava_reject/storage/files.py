"""Finding and reading files, with errors that say what an unreadable one holds."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from lava_reject.errors import InputError

PathLike = str | os.PathLike[str]

# What a damaged file raises. Any other exception is a bug of ours, and is left to show as one.
DAMAGE = (OSError, EOFError, ValueError, MemoryError)
_BEST_RATIO = 2**16  # Far more than deflate reaches; bzip2 and LZMA can come near it.


def cache_folder() -> Path:
    """Where downloads and compiled kernels are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lava-reject"


def shipped_folder(name: str) -> Path:
    """A wheel carries it inside the package; a checkout has it beside the package."""
    package = Path(__file__).parents[1]
    return (package if (package / name).is_dir() else package.parent) / name


def natural_order(path: Path) -> list[Any]:
    """A key by which part-2 comes before part-10."""
    return [int(bit) if n % 2 else bit for n, bit in enumerate(re.split(r"([0-9]+)", path.name))]


@contextmanager
def reading(path: PathLike, expected: str) -> Iterator[None]:
    """Turn a failure to read `path` as `expected` into an error that names the file."""
    path = Path(path)
    if not path.is_file():
        state = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}; expected {expected}.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"{path} is not {expected}: {_diagnose(path, error)}.") from error


@contextmanager
def parsing() -> Iterator[None]:
    """Around a library's call that parses a file's bytes, and may raise anything on bad ones.

    Keep our own code out of the block.
    """
    try:
        yield
    except DAMAGE:
        raise
    except Exception as error:
        raise ValueError(error) from error


class _Npz(np.lib.npyio.NpzFile):
    def __getitem__(self, key: str) -> Any:
        if key not in self.files:
            raise KeyError(key)
        with parsing():
            return super().__getitem__(key)


def open_npz(path: PathLike) -> Any:
    """An `.npz`, read without pickle. `np.load` would take any other file for a pickle."""
    with parsing():
        entries = _Npz(cast(Any, path), allow_pickle=False)
    for member in entries.zip.infolist() if entries.zip else ():
        with parsing(), cast(Any, entries.zip).open(member) as file:
            version = np.lib.format.read_magic(file)
            header = getattr(np.lib.format, f"read_array_header_{min(version[0], 2)}_0")
            shape, _, dtype = header(file)
        room = min(member.file_size, _BEST_RATIO * Path(path).stat().st_size)
        if math.prod(shape) * dtype.itemsize > room and not dtype.hasobject:
            entries.close()
            raise InputError(f"{member.filename} declares a shape of {shape}, but holds far less.")
    return entries


def _diagnose(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        head = file.read(256)
    if not head:
        return "it is empty"
    if b"<html" in head.lower() or b"<!doctype" in head.lower():
        return "it holds an HTML page, as a failed download leaves"
    if isinstance(error, MemoryError):
        return "it declares more data than fits in memory"
    if isinstance(error, EOFError):
        return f"it is truncated after {path.stat().st_size:,} bytes"
    return f"it starts with {head[:12]!r} and could not be read ({error})"

"""Atomic writes, and errors that say what an unreadable file holds."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from lava_reject.errors import InputError, RunError

PathLike = str | os.PathLike[str]

# What gzip, zipfile, NumPy, h5py and json raise on a damaged file.
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error)


def cache_folder() -> Path:
    """Where downloads and compiled kernels are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lava-reject"


def shipped_folder(name: str) -> Path:
    """A wheel carries it inside the package; a checkout has it beside the package."""
    package = Path(__file__).parent
    return (package if (package / name).is_dir() else package.parent) / name


def check_output(path: PathLike, *inputs: object) -> None:
    """Refuse, before any work is done, to write over a folder or over one of the `inputs`."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    for other in inputs:
        if not (isinstance(other, str | os.PathLike) and path.exists()):
            continue
        # A network's or data set's folder may also hold logs and policies, but not as these.
        own = [*Path(other).glob("network.npz"), *Path(other).glob("*-ubyte*"), Path(other)]
        if path.resolve() in map(Path.resolve, own):
            raise InputError(f"{path} is also an input; write to another file.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    check_output(path)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def keeping_finished(path: PathLike, finished: Callable[[], int]) -> Iterator[Path]:
    """Like `atomic`. After a failed or interrupted run, keep what it wrote as NAME.partial.EXT."""
    with atomic(path) as scratch:
        try:
            yield scratch
        except (RunError, KeyboardInterrupt) as error:
            if not finished():
                raise
            kept = Path(path).with_suffix(f".partial{Path(path).suffix}")
            scratch.replace(kept)
            message = f"{error} The first {finished():,} samples are kept in {kept}."
            raise type(error)(message.strip()) from None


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
    except _DAMAGE as error:
        raise InputError(f"{path} is not {expected}: {_diagnose(path, error)}.") from error


def open_npz(path: PathLike) -> Any:
    """An `.npz`, read without pickle. `np.load` would take any other file for a pickle."""
    return np.lib.npyio.NpzFile(cast(Any, path), allow_pickle=False)


def _diagnose(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        head = file.read(256)
    if not head:
        return "it is empty"
    if b"<html" in head.lower() or b"<!doctype" in head.lower():
        return "it holds an HTML page, as a failed download leaves"
    if isinstance(error, EOFError):
        return f"it is truncated after {path.stat().st_size:,} bytes"
    return f"it starts with {head[:12]!r} and could not be read ({error})"

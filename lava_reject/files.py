"""Atomic writes, and errors that say what an unreadable file holds."""

import errno
import glob
import math
import os
import platform
import re
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, cast

import numpy as np

from lava_reject.errors import InputError, RunError

PathLike = str | os.PathLike[str]

# What gzip, zipfile, NumPy, h5py and json raise on a damaged file, and code that trusted it.
DAMAGE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, SyntaxError, TokenError, MemoryError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    AssertionError,
)
_BEST_RATIO = 2**16  # Far more than deflate reaches; bzip2 and LZMA can come near it.
_SCRATCH = ".partial-"


class _NoRoomError(OSError):
    """The disk filled, and the work so far was kept."""


def cache_folder() -> Path:
    """Where downloads and compiled kernels are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lava-reject"


def shipped_folder(name: str) -> Path:
    """A wheel carries it inside the package; a checkout has it beside the package."""
    package = Path(__file__).parent
    return (package if (package / name).is_dir() else package.parent) / name


def natural_order(path: Path) -> list[Any]:
    """A key by which part-2 comes before part-10."""
    return [int(bit) if n % 2 else bit for n, bit in enumerate(re.split(r"([0-9]+)", path.name))]


def check_output(path: PathLike, *inputs: object) -> None:
    """Refuse, before any work is done, to write over a folder or over one of the `inputs`."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    for other in inputs:
        if not (isinstance(other, str | os.PathLike) and path.exists()):
            continue
        # A network's or data set's folder may also hold logs and policies, but not as these.
        own = [*Path(other).glob("network.n*"), *Path(other).glob("*-ubyte*"), Path(other)]
        if path.resolve() in map(Path.resolve, own):
            raise InputError(f"{path} is also an input; write to another file.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error.

    Then scratch files that a killed process left for `path` are removed too.
    """
    check_output(path)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_owner()}{os.getpid()}-{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except (OSError, RuntimeError) as error:
        if not (full := _lack_of_room(error)):
            raise
        kept = str(error) if isinstance(error, _NoRoomError) else ""
        raise OSError(f"{path} could not be written, and is as it was: {full}.{kept}") from None
    finally:
        scratch.unlink(missing_ok=True)
    for old in abandoned(path):
        old.unlink(missing_ok=True)


def abandoned(path: Path) -> list[Path]:
    """The scratch files for `path` whose process, on this machine, is gone."""
    found = []
    for old in path.parent.glob(f"{_owner()}[0-9]*-{'[0-9a-f]' * 8}-{glob.escape(path.name)}"):
        import psutil

        pid, _, name = old.name.removeprefix(_owner()).split("-", 2)
        if name == path.name and pid.isdecimal() and not psutil.pid_exists(int(pid)):
            found.append(old)
    return found


def _owner() -> str:
    return f"{_SCRATCH}{zlib.crc32(platform.node().encode()):08x}-"


def _lack_of_room(error: BaseException | None) -> str | None:
    """HDF5 raises again as it closes, and gives the cause only in words."""
    while error is not None:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in str(error):
                return os.strerror(code)
        error = error.__context__
    return None


def partial_name(path: PathLike) -> Path:
    return Path(path).with_suffix(f".partial{Path(path).suffix}")


@contextmanager
def keeping_finished(
    path: PathLike, finished: Callable[[], int], resumable: bool = False
) -> Iterator[Path]:
    """Like `atomic`. After a failed or interrupted run, keep what it wrote as NAME.partial.EXT."""
    with atomic(path) as scratch:
        try:
            yield scratch
        except (OSError, RuntimeError, KeyboardInterrupt) as error:
            stopped = isinstance(error, RunError | KeyboardInterrupt)
            if not (finished() and (stopped or (resumable and _lack_of_room(error)))):
                raise
            scratch.replace(kept := partial_name(path))
            if not stopped:
                raise _NoRoomError(" With more room, the same command resumes.") from error
            message = f"{error} The first {finished():,} samples are kept in {kept}."
            raise type(error)(
                (message + " The same command resumes." * resumable).strip()
            ) from None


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
    except RunError:
        raise
    except DAMAGE as error:
        raise InputError(f"{path} is not {expected}: {_diagnose(path, error)}.") from error


def open_npz(path: PathLike) -> Any:
    """An `.npz`, read without pickle. `np.load` would take any other file for a pickle."""
    entries = np.lib.npyio.NpzFile(cast(Any, path), allow_pickle=False)
    for member in entries.zip.infolist() if entries.zip else ():
        with cast(Any, entries.zip).open(member) as file:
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

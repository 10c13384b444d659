"""Atomic writes, which harm no file and keep what a broken run had finished."""

import errno
import glob
import os
import platform
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lava_reject.errors import InputError, RunError
from lava_reject.storage.files import PathLike

_SCRATCH = ".partial-"


class _NoRoomError(OSError):
    """The disk filled, and the work so far was kept."""


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error.

    Then scratch files that a killed process left for `path` are removed too.
    """
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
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

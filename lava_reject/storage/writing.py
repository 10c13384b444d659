"""Atomic writes, which harm no file and keep what a broken run had finished."""

import errno
import glob
import os
import platform
import secrets
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lava_reject.errors import InputError, RunError
from lava_reject.storage.files import PathLike
from lava_reject.storage.streams import is_stream, spooled

_SCRATCH = ".partial-"


class _NoRoomError(OSError):
    """The disk filled, and the work so far was kept."""


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error.

    An existing file keeps its permissions, and a stream is written through. Scratch files that a
    killed process left for `path` are removed.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    stream = is_stream(path)
    try:
        with spooled(path) if stream else _replacing(path.resolve()) as scratch:
            yield scratch
    except (OSError, RuntimeError) as error:
        if not (full := _lack_of_room(error)):
            raise
        state = "" if stream else ", and is as it was"
        kept = str(error) if isinstance(error, _NoRoomError) else ""
        raise OSError(f"{path} could not be written{state}: {full}.{kept}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_owner()}{os.getpid()}-{secrets.token_hex(4)}-{path.name}")
    try:
        scratch.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            _inherit_access(scratch, path.stat())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    for old in abandoned(path):
        old.unlink(missing_ok=True)


def _inherit_access(file: Path, old: os.stat_result) -> None:
    """Give `file` the old one's group, owner and mode, as far as we may. No other group gains."""
    with suppress(OSError, AttributeError):  # Windows has no `chown`.
        os.chown(file, -1, old.st_gid)
        os.chown(file, old.st_uid, -1)
    withheld = 0 if file.stat().st_gid == old.st_gid else stat.S_IRWXG
    with suppress(PermissionError):  # Some file systems have no modes.
        file.chmod(stat.S_IMODE(old.st_mode) & ~withheld)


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
    """Where the finished part of an interrupted output is kept."""
    return Path(path).with_suffix(f".partial{Path(path).suffix}")


def cut_off_name(path: PathLike) -> Path:
    """Where an output that a full disk cut off is hidden. Only resuming can read it."""
    return Path(path).with_name(f".resume-{Path(path).name}")


@contextmanager
def keeping_finished(
    path: PathLike, finished: Callable[[], int], resumable: bool = False
) -> Iterator[Path]:
    """Like `atomic`. After a failed or interrupted run, keep what it wrote as NAME.partial.EXT.

    `finished` counts the samples that are safely written. If the job is `resumable`, they are also
    kept when the disk fills. A FIFO or a device is written directly, so its reader need not wait.
    """
    if Path(path).is_fifo() or Path(path).is_char_device():
        yield Path(path)
        return
    with atomic(path) as scratch:
        try:
            yield scratch
        except (OSError, RuntimeError, KeyboardInterrupt) as error:
            stopped = isinstance(error, RunError | KeyboardInterrupt)
            full = resumable and _lack_of_room(error)
            if is_stream(path) or not (finished() and (stopped or full)):
                raise
            real = Path(path).resolve() if Path(path).is_symlink() else path
            if not stopped:
                scratch.replace(cut_off_name(real))
                raise _NoRoomError(" With more room, the same command resumes.") from error
            scratch.replace(kept := partial_name(real))
            message = f"{error} The first {finished():,} samples are kept in {kept}."
            raise type(error)(
                (message + " The same command resumes." * resumable).strip()
            ) from None

"""Outputs that are written through, not replaced: FIFOs, devices and open descriptors."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lava_reject.storage.files import PathLike


def is_stream(path: PathLike) -> bool:
    """Whether `path` is a FIFO or a device, or wherever this process's own output goes."""
    path = Path(path)
    return path.exists() and not path.is_dir() and (not path.is_file() or bool(_descriptor(path)))


def _descriptor(path: Path) -> int | None:
    """The open descriptor that `path` stands for, as /dev/stdout and /dev/fd/3 do."""
    if path.parent in (Path("/dev/fd"), Path("/proc/self/fd")):
        return int(path.name)
    for number in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


@contextmanager
def spooled(path: Path) -> Iterator[Path]:
    """Yield a private file, which is sent to the stream `path` if the block ends without an error.

    HDF5 and zip files cannot be written without seeking. A reader may leave before the end.
    """
    number = _descriptor(path)  # Opening its file again would cut off what the shell put there.
    with (
        suppress(BrokenPipeError),
        os.fdopen(os.dup(number), "wb") if number else path.open("wb") as stream,
        tempfile.TemporaryDirectory() as folder,
    ):
        yield (scratch := Path(folder, path.name))
        with scratch.open("rb") as written:
            shutil.copyfileobj(written, stream)

"""Which files a command may write. Every command asks here, before it does any work.

An output never replaces a file that the command reads. It replaces any other file only if that is
an earlier output of the same kind, or if the user insists.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

import h5py

from lava_reject.errors import InputError
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike
from lava_reject.storage.streams import is_stream
from lava_reject.storage.writing import partial_name

Kind = Literal["log", "policy", "network", "decisions file", "report", "picture", "table"]

_SIGNATURES: dict[Kind, bytes] = {
    "decisions file": rb"\Asample,label,accepted,confidence,step,reason"
    rb"(,(stage|class|file|alarm))*\n",
    "report": rb"<title>lava_reject: ",
    "picture": rb"made by lava_reject|Matplotlib",
    "table": rb"\A(Table [IV]+[:,]|Accuracy % / answered %)",
}
_GLANCE = 4096


def check_outputs(
    outputs: Mapping[Kind, PathLike | None], inputs: Iterable[object], overwrite: bool
) -> None:
    """`inputs` are a command's arguments as given: paths, folders, opened logs, or lists of those.

    A finished network is never replaced unless the user says to `overwrite` it.
    """
    written: dict[Path, Kind] = {}
    sources = list(_paths(inputs))
    for name, kind in ((Path(name), kind) for kind, name in outputs.items() if name is not None):
        if name.is_dir():
            raise InputError(f"{name} is a folder; give the name of a file to write.")
        if is_stream(name) and not any(_holds(one, name, name.is_file()) for one in sources):
            continue
        if (other := written.setdefault(name.resolve(), kind)) != kind:
            raise InputError(f"{name} cannot hold both the {other} and the {kind}.")
        earlier = name.is_file() and _is_a(kind, name)
        # A data set's or a network's folder may also hold logs, policies and reports.
        in_folders = not earlier or kind == "picture"
        for path, searched in ((name, in_folders), (partial_name(name), False)):
            if path.exists() and any(_holds(source, path, searched) for source in sources):
                raise InputError(f"{path} is also an input; write to another file.")
        if name.exists() and name.stat().st_size and not (earlier or overwrite):
            what = "holds a finished network" if kind == "network" else f"is not a {kind} of ours"
            raise InputError(
                f"{name} exists, and {what}. Write to another file, or pass --overwrite to "
                "replace it."
            )


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for source in inputs:
        source = getattr(source, "path", source)
        if isinstance(source, list | tuple):
            yield from _paths(source)
        elif isinstance(source, str | os.PathLike):
            file = re.sub(r":(train|test)$|(?<=\.py):\w+$", "", os.fspath(source))
            yield from {Path(source), Path(file)}


def _holds(source: Path, path: Path, searched: bool) -> bool:
    """Whether `path` is the `source`, or is in it, also through a link."""
    if not source.is_dir():
        return source.exists() and path.samefile(source)
    if not searched:
        return False
    visited: set[Path] = set()
    for folder, inner, names in os.walk(source, followlinks=True):
        if Path(folder).resolve() in visited:
            inner.clear()
        elif any((file := Path(folder, n)).is_file() and path.samefile(file) for n in names):
            return True
        visited.add(Path(folder).resolve())
    return False


def _is_a(kind: Kind, path: Path) -> bool:
    try:
        if kind == "policy":
            return archive.kind_of(path) in ("policy", "chain")
        if kind == "log":
            with h5py.File(path, "r", locking=False) as file:
                return "format_version" in file.attrs and "potentials" in file
    except (InputError, OSError):
        return False
    with path.open("rb") as file:
        head = file.read(_GLANCE)
        file.seek(max(path.stat().st_size - _GLANCE * 16, 0))  # A PDF says what made it at its end.
        ends = head + (file.read() if path.suffix.lower() == ".pdf" else b"")
    return kind in _SIGNATURES and bool(re.search(_SIGNATURES[kind], ends))

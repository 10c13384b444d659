"""Which files a command may write."""

import os
from pathlib import Path

from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike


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

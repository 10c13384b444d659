"""Networks on disk: a folder with a `network.npz`, or the name of a shipped one."""

from pathlib import Path

from lava_reject.errors import InputError
from lava_reject.network.network import Network
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike, shipped_folder

FILE_NAME = "network.npz"


SHIPPED = shipped_folder("networks")


def shipped_names() -> list[str]:
    """The networks that come with the package."""
    return sorted(folder.name for folder in SHIPPED.iterdir() if folder.is_dir())


def save_network(network: Network, folder: PathLike) -> None:
    """Write a network into a folder, atomically.

    Args:
        network: The network to store.
        folder: It is made if need be, and gets a file `network.npz`. `load_network`, `record` and
            `run` take the folder as a network.

    Example:
        lr.save_network(lr.load_network("mine.net", steps=16), "my-network")
    """
    archive.save(Path(folder) / FILE_NAME, "network", network)


def read_network(source: PathLike) -> Network:
    """Open a folder that `train` or `save_network` wrote, or a shipped network by its name."""
    path = Path(source)
    if not (path.is_file() or (path / FILE_NAME).exists()) and source in shipped_names():
        path = SHIPPED / path
    if not path.exists():
        raise InputError(
            f"{source} is not a folder, a .net or .nir file, or a shipped network "
            f"({', '.join(shipped_names())})."
        )
    file = path / FILE_NAME if path.is_dir() else path
    return archive.load(file, {"network": Network}, lambda network: network.fingerprint)

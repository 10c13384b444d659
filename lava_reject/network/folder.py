"""Networks on disk: a folder with a `network.npz`, or the name of a shipped one."""

from pathlib import Path
from typing import get_args

from lava_reject import archive
from lava_reject.errors import InputError
from lava_reject.files import PathLike, shipped_folder
from lava_reject.network.network import Encoder, Layer, Network
from lava_reject.network.neuron import Neuron
from lava_reject.network.synapses import Conv, Dense, Pool, Sparse

FORMAT_VERSION = 2
FILE_NAME = "network.npz"
_CLASSES = (Network, Layer, Neuron, Dense, Sparse, Conv, Pool, *get_args(Encoder))

SHIPPED = shipped_folder("networks")


def shipped_names() -> list[str]:
    """The networks that come with the package."""
    return sorted(folder.name for folder in SHIPPED.iterdir() if folder.is_dir())


def save_network(network: Network, folder: PathLike) -> None:
    """Write a network into a folder, atomically."""
    archive.save(Path(folder) / FILE_NAME, "network", FORMAT_VERSION, network)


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
    return archive.load(
        file, "network", FORMAT_VERSION, _CLASSES, lambda network: network.fingerprint
    )

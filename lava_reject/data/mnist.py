"""MNIST by name. The test digits ship; the training digits are fetched on request."""

import hashlib
import shutil
import urllib.request
from pathlib import Path

from lava_reject.data import idx
from lava_reject.data.dataset import Dataset
from lava_reject.errors import InputError
from lava_reject.storage.files import cache_folder
from lava_reject.storage.writing import atomic

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
# SHA-256 of the pixels and of the labels, which does not depend on how the files were packed.
TRAIN_CHECKSUMS = (
    "741c988805d008ac6e4c904b69001ba184c24b2c540a4ef403f4c71b676cf757",
    "1feba77c54802fa5339a11837ea4b2866434b83314ec45192930f1df69120c13",
)


def load_mnist(split: str, download: bool) -> Dataset:
    """The `train` or `test` digits."""
    if split == "test":
        return idx.read_folder(Path(__file__).with_name("mnist-test"), split)
    folder = cache_folder() / "mnist"
    for name, checksum in zip(idx.file_names(split), TRAIN_CHECKSUMS, strict=True):
        if (folder / name).exists():
            continue
        if not download:
            raise InputError(
                "mnist:train does not ship with the package. Pass --download to fetch it (10 MB) "
                f"into {folder}, or name a folder that holds it, as in FOLDER:train."
            )
        _fetch(MIRROR + name, folder / name, checksum)
    return idx.read_folder(folder, split)


def _fetch(url: str, path: Path, checksum: str) -> None:
    with atomic(path) as scratch:
        try:
            with urllib.request.urlopen(url, timeout=30) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
        except OSError as error:
            raise InputError(f"Could not download {url}: {error}.") from error
        if hashlib.sha256(idx.read_file(scratch).tobytes()).hexdigest() != checksum:
            raise InputError(f"{url} does not hold MNIST's {path.name}: its checksum differs.")

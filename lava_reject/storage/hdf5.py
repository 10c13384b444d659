"""Opening HDF5 files that came from elsewhere."""

from collections.abc import Iterator
from typing import Any

import h5py

from lava_reject.errors import InputError

MOST_OBJECTS = 100_000
MOST_DEPTH = 32
_SLACK = 2**24  # So many bytes may be declared without being stored.
_BEST_RATIO = 2048  # Twice what deflate reaches on zeros.


def datasets(file: h5py.File) -> Iterator[h5py.Dataset]:
    """Every dataset, having checked that the file holds its data itself."""
    groups, count = [(file["/"], 0)], 0
    while groups:
        group, depth = groups.pop()
        for name in group:
            count += 1
            if count > MOST_OBJECTS or depth > MOST_DEPTH:
                raise InputError(f"it has over {MOST_OBJECTS:,} entries or {MOST_DEPTH} levels.")
            where = f"{group.name.rstrip('/')}/{name}"
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise InputError(f"{where} is a link, and links are not followed.")
            item = group[name]
            if isinstance(item, h5py.Group):
                groups.append((item, depth + 1))
            elif isinstance(item, h5py.Dataset):
                if item.is_virtual or item.external:
                    raise InputError(f"{where} keeps its data in another file, which is not read.")
                yield item


def check_contents(file: h5py.File, most_bytes: int | None = None) -> None:
    """Refuse links, shapes that the file is too small to fill, and more than `most_bytes`."""
    total, room = 0, _SLACK + _BEST_RATIO * file.id.get_filesize()
    for item in datasets(file):
        size = (item.size or 0) * item.dtype.itemsize
        total += size
        if total > room or size > _SLACK + _BEST_RATIO * item.id.get_storage_size():
            raise InputError(f"{item.name} declares a shape of {item.shape}, but holds far less.")
        if most_bytes is not None and total > most_bytes:
            raise InputError(f"its arrays take more than the limit of {most_bytes:,} bytes.")


def text(value: Any) -> str:
    """A string, however it was stored."""
    value = value[()]
    while not isinstance(value, bytes | str):
        value = value.item()
    return value.decode() if isinstance(value, bytes) else value

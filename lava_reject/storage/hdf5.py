"""Opening HDF5 files that came from elsewhere."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import h5py
import numpy as np

from lava_reject.arguments.arrays import Array, names
from lava_reject.errors import InputError
from lava_reject.storage.files import parsing

Tree = dict[str, Any]
MOST_OBJECTS = 100_000
MOST_DEPTH = 32
_SLACK = 2**24  # So many bytes may be declared without being stored.
_BEST_RATIO = 2048  # Twice what deflate reaches on zeros.


def datasets(file: h5py.File) -> Iterator[h5py.Dataset]:
    """Every dataset, having checked that the file holds its data itself."""
    groups, count = [(file, 0)], 0
    while groups:
        group, depth = groups.pop()
        with parsing():
            members = list(group)
        for name in members:
            count += 1
            if count > MOST_OBJECTS or depth > MOST_DEPTH:
                raise InputError(f"it has over {MOST_OBJECTS:,} entries or {MOST_DEPTH} levels.")
            with parsing():
                where, link = f"{group.name.rstrip('/')}/{name}", group.get(name, getlink=True)
            if not isinstance(link, h5py.HardLink):
                raise InputError(f"{where} is a link, and links are not followed.")
            with parsing():
                item = group[name]
            if isinstance(item, h5py.Group):
                groups.append((item, depth + 1))
            elif isinstance(item, h5py.Dataset):
                with parsing():
                    elsewhere = item.is_virtual or item.external
                if elsewhere:
                    raise InputError(f"{where} keeps its data in another file, which is not read.")
                yield item


def check_contents(file: h5py.File, most_bytes: int | None = None) -> None:
    """Refuse links, shapes that the file is too small to fill, and more than `most_bytes`."""
    total, room = 0, _SLACK + _BEST_RATIO * file.id.get_filesize()
    for item in datasets(file):
        with parsing():
            size, stored = (item.size or 0) * item.dtype.itemsize, item.id.get_storage_size()
        total += size
        if total > room or size > _SLACK + _BEST_RATIO * stored:
            raise InputError(f"{item.name} declares a shape of {item.shape}, but holds far less.")
        if most_bytes is not None and total > most_bytes:
            raise InputError(f"its arrays take more than the limit of {most_bytes:,} bytes.")


def holds_array(item: Any) -> bool:
    """Whether it is a dataset, and not HDF5's null one."""
    return isinstance(item, h5py.Dataset) and item.shape is not None


def read_tree(file: h5py.File) -> Tree:
    """All arrays of a file that `check_contents` has passed, with a dict for each group."""
    tree: Tree = {}
    for item in filter(holds_array, datasets(file)):
        with parsing():
            path, values = item.name, np.asarray(item[()])
        *groups, name = str(path).strip("/").split("/")
        reduce(lambda node, key: node.setdefault(key, {}), groups, tree)[name] = values
    return tree


def entry(tree: Tree, path: str) -> Any:
    """The array or the group at a path such as `layer/0/weight`, or None."""
    node: Any = tree
    for name in path.split("/"):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def array(tree: Tree, path: str) -> Array:
    """The array at a path."""
    if not isinstance(values := entry(tree, path), np.ndarray):
        raise InputError(f"it has no array named {path}.")
    return values


def text(tree: Tree, path: str) -> str:
    """The string at a path, however it was stored."""
    if len(found := names(array(tree, path))) != 1:
        raise InputError(f"{path} must be one word; it has {len(found)}.")
    return found[0]

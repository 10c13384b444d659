"""The container for networks, policies and checkpoints: an `.npz` with a JSON header.

The header holds the kind, the format version and a tree of values. Frozen dataclasses appear in
it by class name, and arrays by their entry in the `.npz`. Loading builds only the classes that
the caller lists, through their checking constructors, so a file never runs code.
"""

import dataclasses
import hashlib
import io
import json
from collections.abc import Callable, Iterable
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from lava_reject.arrays import Array
from lava_reject.errors import InputError
from lava_reject.files import PathLike, open_npz, reading
from lava_reject.writing import atomic


def save(path: PathLike, kind: str, version: int, value: object) -> None:
    """Write `value` atomically."""
    tree, arrays = _flatten(value)
    header = json.dumps({"kind": kind, "version": version, "value": tree})
    entries: dict[str, Any] = {f"array{number}": array for number, array in enumerate(arrays)}
    packed = io.BytesIO()  # On a full disk, NumPy would leave its zip file half closed.
    np.savez_compressed(packed, header=np.frombuffer(header.encode(), np.uint8), **entries)
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getbuffer())


def load(
    path: PathLike, kind: str, version: int, classes: Iterable[type], check: Callable[[Any], Any]
) -> Any:
    """Read what `save` wrote. `check` uses the value, and so raises if it is unfit."""
    known = {cls.__name__: cls for cls in classes}
    with reading(path, f"a {kind} file"), open_npz(path) as entries:
        header = json.loads(entries["header"].tobytes())
        if header["kind"] != kind:
            raise InputError(f"it holds a {header['kind']}, not a {kind}.")
        check_version(header["version"], version)
        arrays = {name: entries[name] for name in entries}
        built: dict[str, Any] = {}

        def build(node: Any) -> Any:
            if isinstance(node, list):
                return tuple(build(item) for item in node)
            if not isinstance(node, dict):
                return node
            if "array" in node:
                return arrays[f"array{node['array']}"]
            fields = {name: build(item) for name, item in node.items() if name != "type"}
            key = json.dumps(node)  # An object that was stored twice is one object again.
            if key not in built:
                hints = get_type_hints(cls := known[node["type"]])
                if odd := [name for name, item in fields.items() if not _fits(item, hints[name])]:
                    raise TypeError(f"{cls.__name__}'s {odd[0]} is of the wrong type")
                built[key] = cls(**fields)
            return built[key]

        value = build(header["value"])
        check(value)
        return value


def _fits(value: Any, hint: Any) -> bool:
    """Whether a stored value is of a field's type. One kind of number will do for another."""
    kind, inner = np.ndarray if hint == Array else get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, option) for option in inner)
    if kind is tuple:
        return isinstance(value, tuple) and all(_fits(item, inner[0]) for item in value)
    if kind is bool:
        return value in (False, True)
    return isinstance(value, (int, float) if kind in (int, float) else kind)


def kind_of(path: PathLike, expected: str) -> str:
    """What a file holds, without loading it."""
    with reading(path, expected), open_npz(path) as entries:
        return str(json.loads(entries["header"].tobytes())["kind"])


def check_version(found: int, newest: int) -> None:
    """Refuse a file from a later release."""
    if found > newest:
        raise InputError(
            f"its format version is {found}, and this release reads up to {newest}. "
            "Upgrade lava-reject."
        )


def digest(value: object) -> str:
    """A hash of all that `save` would store."""
    tree, arrays = _flatten(value, skip_defaults=True)
    hashed = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for array in arrays:
        hashed.update(f"{array.dtype.name}{array.shape}".encode())
        hashed.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return hashed.hexdigest()[:16]


def _flatten(value: object, skip_defaults: bool = False) -> tuple[Any, list[Array]]:
    """Split a value into JSON and arrays.

    Digests skip fields at their default, so that a class can gain a field and keep its digest.
    """
    arrays: list[Array] = []
    numbers: dict[int, int] = {}

    def walk(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            if skip_defaults or id(node) not in numbers:
                numbers[id(node)] = len(arrays)
                arrays.append(node)
            return {"array": numbers[id(node)]}
        if isinstance(node, tuple | list):
            return [walk(item) for item in node]
        if not dataclasses.is_dataclass(node):
            return node.item() if isinstance(node, np.generic) else node
        tree = {"type": type(node).__name__}
        for field in dataclasses.fields(node):
            item = walk(getattr(node, field.name))
            if not (skip_defaults and item == field.default):
                tree[field.name] = item
        return tree

    return walk(value), arrays

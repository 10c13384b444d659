"""The container for networks, policies, chains and checkpoints: an `.npz` with a JSON header.

The header holds the kind, the format version and a tree of values. Objects appear in it under
their schema's tag, and arrays by their entry in the `.npz`. Loading builds only classes that have
a schema, through their checking constructors, so a file never runs code.
"""

import hashlib
import io
import json
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike, open_npz, parsing, reading
from lava_reject.storage.migrations import upgrade
from lava_reject.storage.schemas import VERSIONS, check_version, schema_of, schema_tagged
from lava_reject.storage.writing import atomic

_MOST_DEPTH = 32
_hints = cache(get_type_hints)


def save(path: PathLike, kind: str, value: object) -> None:
    """Write `value` atomically, in the newest format of its `kind`."""
    tree, arrays = _flatten(value)
    header = json.dumps({"kind": kind, "version": VERSIONS[kind], "value": tree})
    entries: dict[str, Any] = {f"array{number}": array for number, array in enumerate(arrays)}
    try:
        _build(tree, entries, {})
    except ValueError as error:
        raise InputError(f"This {kind} could not be loaded again: {error}.") from None
    packed = io.BytesIO()  # On a full disk, NumPy would leave its zip file half closed.
    np.savez_compressed(packed, header=np.frombuffer(header.encode(), np.uint8), **entries)
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getbuffer())


def load(path: PathLike, kinds: Mapping[str, Any], check: Callable[[Any], Any]) -> Any:
    """Read what `save` wrote. `kinds` gives the type that each kind of file must hold.

    `check` uses the value, and so raises if it is unfit.
    """
    wanted = next(iter(kinds))
    with reading(path, f"a {wanted} file"), open_npz(path) as entries:
        kind, version, tree = _header(entries)
        if kind not in kinds:
            raise InputError(f"it holds a {kind}, not a {wanted}.")
        arrays = dict(entries)
        upgrade(kind, check_version(kind, version), tree, arrays)
        value = _build(tree, arrays, {})
        if not isinstance(value, kinds[kind]):
            raise ValueError(f"it says that it holds a {kind}, and does not")
        check(value)
        return value


def kind_of(path: PathLike) -> str:
    """What a file holds, without loading it."""
    with reading(path, "one of our archives"), open_npz(path) as entries:
        return _header(entries)[0]


def _header(entries: Any) -> tuple[str, object, Any]:
    text = entries["header"].tobytes() if "header" in entries else b"null"
    with parsing():
        header = json.loads(text)
    _check_depth(header, _MOST_DEPTH)
    match header:
        case {"kind": str(kind), "version": version, "value": tree}:
            return kind, version, tree
    raise ValueError("it has no header")


def from_table(cls: Any, table: dict[str, Any]) -> Any:
    """A stored class from JSON with its plain values. Absent keys take their defaults."""
    _check_depth(table, _MOST_DEPTH)
    return _build(_flatten(cls())[0] | table, {}, {})


def _check_depth(node: Any, levels: int) -> None:
    if not levels:
        raise ValueError("its header is nested too deeply")
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        _check_depth(child, levels - 1)


def _build(node: Any, arrays: dict[str, Array], built: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return tuple(_build(item, arrays, built) for item in node)
    if not isinstance(node, dict):
        return node
    if "type" not in node:
        if (name := f"array{node.get('array')}") not in arrays:
            raise ValueError(f"it lacks the entry {name}")
        return arrays[name]
    text = json.dumps(node)  # An object that was stored twice is one object again.
    if text not in built:
        tag, cls, fields = schema_tagged(node["type"])
        if odd := set(node) ^ {"type", *fields}:
            raise ValueError(f"its {tag} lacks, or should not have, {', '.join(sorted(odd))}")
        values = {field.name: _build(node[key], arrays, built) for key, field in fields.items()}
        for name, value in values.items():
            if not _fits(value, _hints(cls)[name]):
                raise ValueError(f"its {tag}'s {name} is of the wrong type")
        built[text] = cls(**values)
    return built[text]


def _fits(value: Any, hint: Any) -> bool:
    """Whether a stored value is of a field's type. An integer will do for a float."""
    kind, inner = np.ndarray if hint == Array else get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, option) for option in inner)
    if kind is tuple:
        hints = inner[:1] * len(value) if isinstance(value, tuple) and ... in inner else inner
        whole = isinstance(value, tuple) and len(value) == len(hints)
        return whole and all(map(_fits, value, hints))
    if kind is bool:
        return isinstance(value, int | float) and value in (0, 1)
    if kind is np.ndarray:
        return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    if kind is Any or not isinstance(kind, type):
        return True
    if kind in (int, float) and isinstance(value, int):
        return type(value) is int and abs(value) < 2**64  # NumPy holds no larger one.
    return isinstance(value, kind)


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

    Digests skip fields at their default, so that a schema can gain a key and keep its digest.
    """
    arrays: list[Array] = []
    numbers: dict[int, int] = {}

    def walk(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            if node.dtype.kind not in "biuf":
                raise InputError(f"Only arrays of numbers can be stored, not of {node.dtype}.")
            if skip_defaults or id(node) not in numbers:
                numbers[id(node)] = len(arrays)
                arrays.append(node)
            return {"array": numbers[id(node)]}
        if isinstance(node, tuple | list):
            return [walk(item) for item in node]
        if isinstance(node, np.generic):
            return node.item()
        if node is None or isinstance(node, int | float | str):
            return node
        tag, _, fields = schema_of(node)
        tree = {"type": tag}
        for key, field in fields.items():
            item = walk(getattr(node, field.name))
            if not (skip_defaults and item == field.default):
                tree[key] = item
        return tree

    return walk(value), arrays

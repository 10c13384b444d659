"""Upgrades what earlier releases stored. The rest of the code sees only the newest formats.

Of a log, only the setup needs it: later versions added datasets and attributes that may be absent.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array

Node = dict[str, Any]

# The release of the schemas that each version of a format used.
_RELEASES = {
    "policy": {1: 1, 2: 2, 3: 3},
    "network": {1: 1, 2: 2, 3: 3},
    "chain": {1: 2, 2: 3},
    "checkpoint": {1: 2},
}
_CONFIDENCE_WATCH = {"type": "Watch", "names": ["confidence"], "false_alarms": 0.01, "seed": 0}

# The keys that each release added, with the values that keep an older object as it was.
ADDED: dict[int, dict[str, Node]] = {
    2: {
        "Network": {"spiking": False, "dt": None},
        "Layer": {"recurrent": None, "delays": None},
        "TraceSpec": {"spiking": False, "setup": None, "copies": 0},
        "Policy": {
            "watch": _CONFIDENCE_WATCH | dict.fromkeys(("reference", "centre", "spread", "pool"))
        },
        "EarlyExit": {"caution": 0.0, "patience": 0.0, "hunch": None},
        "Fused": {"by_class": False, "copies": False, "usual": None},
        "Reference": {"ids": None, "rows": None},
    },
    3: {
        "Setup": dict.fromkeys(("sensor", "time_unit", "swap_xy", "background", "pixel_max"))
        | dict.fromkeys(("reset", "spikes", "neuron_dt", "classes", "floating", "coarse_input"))
        | {"framework": "plain"},  # The only reading of NIR then. Other networks ignore it.
        "Neuron": {"subtracts": False},
        "Network": {"class_names": None, "durations": None},
        "TraceSpec": {"class_names": None, "counted": False},
        "Policy": {"held_out": False},
        "Identity": {"recurring": None},
    },
}


def upgrade(kind: str, version: int, tree: Any, arrays: dict[str, Array]) -> None:
    """Bring an archive's tree and arrays up to the newest schemas, in place."""
    written, nodes = _RELEASES[kind][version], list(_objects(tree))
    for release, added in ADDED.items():
        for node in nodes if release > written else ():
            for key, value in added.get(str(node["type"]), {}).items():
                node.setdefault(key, value)
    for node in nodes if written < 3 else ():
        if node["type"] == "Setup":
            upgrade_setup(written, node)
        if node["type"] == "Policy":
            _add_class_columns(node.get("score"), node.get("spec"), arrays)


def upgrade_setup(release: int, setup: Node) -> None:
    """Keep the reading of a network's file that a log or a policy was made with."""
    if release < 3 and setup.get("encoder") in ("direct", "direct-signed"):
        setup["coarse_input"] = True


def _objects(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict) and "type" in tree:
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if type(tree) is list else ():
        yield from _objects(child)


def _add_class_columns(score: Any, spec: Any, arrays: dict[str, Array]) -> None:
    """`fused` once had no column for each class. Weights of zero leave its sums as they were."""
    if not isinstance(score, dict) or score.pop("by_class", True):
        return
    match score.get("weights"), spec:
        case {"array": int(number)}, {"classes": int(classes)} if f"array{number}" in arrays:
            weights = arrays[f"array{number}"].ravel()
            arrays[f"array{number}"] = np.r_[weights[:-1], np.zeros(classes), weights[-1:]]

"""What stored files hold: each format's version, and the tag and keys of each stored object.

Tags and keys are part of the formats and of fingerprints, so they never change. A class or a field
can be renamed freely, since `stored` ties it to its schema.
"""

import dataclasses
from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple, TypeVar

from lava_reject.errors import InputError

VERSIONS = {
    "log": 3,
    "policy": 3,
    "network": 3,
    "chain": 2,
    "checkpoint": 1,
    "resume note": 1,
    "target": 1,
    "net group": 1,
}

# A new key needs a line in `migrations.ADDED`, and a default that leaves fingerprints as they are.
_KEYS = {
    "Network": "input_shape layers steps classes encoder graded training_ids spiking dt "
    "class_names durations",
    "Layer": "synapse neuron recurrent delays",
    "Neuron": "vth du dv bias_mant bias_exp fire_once subtracts",
    "Dense": "weights weight_exp",
    "Sparse": "weights sources targets shape weight_exp",
    "Conv": "weights stride padding dilation groups",
    "Pool": "size stride weight",
    "DogEncoder": "filters floor radius",
    "RateEncoder": "seed",
    "LatencyEncoder": "",
    "DirectEncoder": "gain signed",
    "Setup": "encoder steps dt readout seed shift sensor time_unit swap_xy background pixel_max "
    "framework reset spikes neuron_dt classes floating coarse_input",
    "TraceSpec": "steps classes features neuron_classes ranks resting fingerprint spiking setup "
    "copies class_names counted",
    "Identity": "inputs contents potentials groups recurring",
    "Chain": "first second weights threshold certificate seen",
    "Policy": "name score threshold spec early certificate seen operations watch held_out",
    "EarlyExit": "safety hope ranked answer_at reject_under caution patience hunch",
    "Hunch": "centre spread opinion",
    "Watch": "names false_alarms seed reference centre spread pool",
    "Certificate": "risk confidence rows accepted errors",
    "PooledSoftmax": "",
    "ScaledSoftmax": "scale",
    "Margin": "",
    "PNorm": "p",
    "Square": "window",
    "Triangle": "window",
    "RankFilter": "filter optimiser",
    "MonotoneRankFilter": "filter optimiser",
    "TimeFilter": "scale filter optimiser",
    "Knn": "reference rule homogeneity",
    "Consistency": "weights",
    "Fused": "reference ranked weights copies usual",
    "Reference": "reads_features projection coder index labels neighbours opinion ids rows",
    "Index": "codes centres chebyshev",
    "Projection": "offset axes",
    "Coder": "mixing normalise scale",
    "Opinion": "hidden_weights hidden_bias output_weights output_bias",
    "Checkpoint": "run finished epoch weights recent best best_accuracy best_epoch",
    "DescentCheckpoint": "run epoch tensors moments best best_accuracy best_epoch",
}
OUTSIDE_SCORE = "score:"  # The start of the tag of a score that a user registered.
Class = TypeVar("Class", bound=type)


class Schema(NamedTuple):
    """`fields` gives the dataclass's field for each stored key."""

    tag: str
    cls: type
    fields: dict[str, dataclasses.Field[object]]


_BY_TAG: dict[str, Schema] = {}
_BY_CLASS: dict[type, Schema] = {}


def stored(tag: str, **keys: str) -> Callable[[Class], Class]:
    """Tie a dataclass to a schema. `keys` gives the stored key of each field with another name."""

    def bind(cls: Class) -> Class:
        fields = {keys.get(field.name, field.name): field for field in dataclasses.fields(cls)}
        if not tag.startswith(OUTSIDE_SCORE) and set(fields) != set(_KEYS[tag].split()):
            raise TypeError(f"The fields of {cls.__name__} are not those of the schema {tag}.")
        _BY_TAG[tag] = _BY_CLASS[cls] = Schema(tag, cls, fields)
        return cls

    return bind


def schema_of(value: object) -> Schema:
    """The schema under which an object is stored."""
    if type(value) not in _BY_CLASS:
        raise InputError(
            f"A {type(value).__name__} cannot be stored. A score must be registered, and hold only "
            "numbers, text, arrays, None and tuples of those."
        )
    return _BY_CLASS[type(value)]


def schema_tagged(tag: object) -> Schema:
    """Only classes that are imported already can be found, so a file never causes an import."""
    if isinstance(tag, str) and tag in _BY_TAG:
        return _BY_TAG[tag]
    if isinstance(tag, str) and tag.startswith(OUTSIDE_SCORE):
        raise InputError(
            f"it uses the score {tag.removeprefix(OUTSIDE_SCORE)!r}, which is not built in. "
            "In Python, pass its class to register_score before loading."
        )
    raise ValueError(f"it holds an object of the unknown type {tag!r}")


def check_version(kind: str, found: object) -> int:
    """Refuse a file from a later release."""
    if not isinstance(found, Integral) or (version := int(found)) < 1:
        raise InputError(f"its format version is {found!r}, which no release wrote.")
    if version > VERSIONS[kind]:
        raise InputError(
            f"its format version is {version}, and this release reads up to {VERSIONS[kind]}. "
            "Upgrade lava-reject."
        )
    return version

"""The shapes that a log's arrays must have."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer, integers, names, numbers
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.logs.traces import ARRAYS, TraceSpec
from lava_reject.storage import archive
from lava_reject.storage.files import parsing
from lava_reject.storage.migrations import upgrade_setup
from lava_reject.storage.schemas import VERSIONS

_TEXTS = ("fingerprint", "target", "setup")


def trace_spec(
    arrays: Mapping[str, Any], details: Mapping[str, Any], labels: Array | None
) -> TraceSpec:
    """Check that a log's arrays and attributes fit together, and say what traces they hold."""
    if odd := [name for name in _TEXTS if not isinstance(details.get(name, ""), str)]:
        raise InputError(f"its attribute {odd[0]} is not text.")
    for name in ("planned", "first_row"):
        check_integer(f"its attribute {name}", details.get(name, 0), 0)
    if "potentials" not in arrays:
        raise InputError(f"it has no array named 'potentials' or 'spikes', only {list(arrays)}.")
    traces = {name: arrays[name] for name in ARRAYS if name in arrays}
    shape = traces["potentials"].shape
    if len(shape) not in (2, 3) or 0 in shape or shape[-1] < 2:
        raise InputError(
            f"potentials must be shaped (samples, steps, classes), with at least two classes; "
            f"got {shape}."
        )
    samples, steps, classes = shape[0], math.prod(shape[1:-1]), shape[-1]
    if (
        labels is not None
        and len(shape) == 3
        and labels.size != samples
        and labels.shape[:1] == (steps,) != (samples,)
    ):
        raise InputError(
            f"potentials have shape {shape} and labels {labels.shape}, so the potentials look like "
            "(steps, samples, classes). "
            "Save potentials.swapaxes(0, 1), or add axes='steps,samples,classes'."
        )
    for name, array in traces.items():
        if array.shape[:1] != (samples,) or 0 in array.shape:
            raise InputError(f"{name} have shape {array.shape}, but potentials have {shape}.")
    for name, wanted in (
        ("operations", (samples, steps)),
        ("spike_counts", (samples, steps, classes)),
    ):
        counts = traces.get(name)
        if counts is not None and (counts.shape != wanted or counts.dtype.kind not in "iu"):
            raise InputError(f"{name} must be integers shaped {wanted}; got {counts.shape}.")
    neuron_classes, ranks = None, 0
    if "top_neurons" in traces:
        top = traces["top_neurons"]
        if (
            "neuron_classes" not in arrays
            or top.shape[1:-1] != (steps,)
            or top.dtype.kind not in "iu"
        ):
            raise InputError(
                "top_neurons must be integers shaped (samples, steps, ranks), "
                "with neuron_classes beside them."
            )
        neuron_classes = integers(
            "neuron_classes", arrays["neuron_classes"], 0, classes - 1, np.int32
        )
        ranks = top.shape[2]
    resting = numbers("resting", arrays["resting"]) if "resting" in arrays else None
    if resting is not None and resting.shape != (steps, classes):
        raise InputError(f"resting has shape {resting.shape}, but potentials have {shape}.")
    features = math.prod(traces["features"].shape[1:]) if "features" in traces else 0
    copies = traces["copies"].shape[1:] if "copies" in traces else (0, 3)
    if copies[1:] != (3,):
        raise InputError(f"copies must be shaped (samples, copies, 3); got {(samples, *copies)}.")
    return TraceSpec(
        steps,
        classes,
        features,
        neuron_classes,
        ranks,
        resting,
        details.get("fingerprint"),
        spiking="spike_counts" in traces,
        setup=_setup(details) if "setup" in details else None,
        copies=copies[0],
        class_names=names(arrays["class_names"][()]) if "class_names" in arrays else None,
        counted="counted" in arrays,
    )


def _setup(details: Mapping[str, Any]) -> Setup:
    """A log holds only the choices that were made."""
    with parsing():
        chosen = json.loads(details["setup"])
    if not isinstance(chosen, dict):
        raise InputError("its attribute setup is no table of choices.")
    upgrade_setup(details.get("format_version", VERSIONS["log"]), chosen)
    return archive.from_table(Setup, chosen)

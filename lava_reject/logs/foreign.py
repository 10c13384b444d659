"""Arrays as other simulators, and Loihi's state probes, give them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array, check_each, check_integer, integers, names, numbers
from lava_reject.errors import InputError

_AXES = (
    ("samples", "sample", "batch", "n", "b"),
    ("steps", "step", "time", "t"),
    ("classes", "class", "neurons", "outputs", "c"),
)
_STATE_BITS = 24


def in_our_order(given: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `axes`, and turn each step's output `spikes` into running counts."""
    arrays = dict(given)
    order = _order(arrays.pop("axes")) if "axes" in arrays else None
    for name in {"potentials", "spikes"} & set(arrays) if order else ():
        if arrays[name].ndim != len(order or ()):
            raise InputError(
                f"axes names {len(order or ())} axes, but {name} are {arrays[name].shape}."
            )
        arrays[name] = arrays[name].transpose(order)
    if "spikes" in arrays:
        spikes = numbers("spikes", arrays.pop("spikes"))
        check_each("spikes", spikes, (spikes >= 0) & (spikes % 1 == 0), "whole numbers from 0")
        counts = (spikes[:, None] if spikes.ndim == 2 else spikes).cumsum(axis=1, dtype=np.int32)
        if "potentials" in arrays:
            arrays["spike_counts"] = counts
        else:
            arrays["potentials"], arrays["counted"] = counts, np.True_
    return arrays


def _order(axes: str | Sequence[str]) -> list[int]:
    """Where the samples, any steps, and the classes are."""
    words = re.findall(r"[a-z]+", " ".join(names(axes)).lower())
    words = list(words[0]) if len(words) == 1 else words
    kinds = [kind for word in words for kind, known in enumerate(_AXES) if word in known]
    if len(kinds) != len(words) or sorted(kinds) not in ([0, 1, 2], [0, 2]):
        raise InputError(
            "axes must name samples, steps and classes once each, as in 'steps,samples,classes' "
            f"or 'tnc'; got {' '.join(names(axes))!r}."
        )
    return np.argsort(kinds).tolist()


def sign_extended(values: Array) -> Array:
    """A chip gives its 24-bit state as unsigned numbers. Signed ones stay as they are."""
    return np.where(values >= 2 ** (_STATE_BITS - 1), values - 2**_STATE_BITS, values)


def probe_potentials(
    series: ArrayLike, neurons: int, steps: int, interval: int | None, delay: int
) -> Array:
    """(samples, steps, neurons) from a `StateProbe`'s series, which runs neuron by neuron."""
    check_integer("neurons", neurons, 1)
    check_integer("steps", steps, 1)
    interval = steps if interval is None else interval
    check_integer("interval", interval, steps)
    check_integer("delay", delay, 0)
    values = integers("The series", series, -(2 ** (_STATE_BITS - 1)), 2**_STATE_BITS - 1, np.int32)
    if values.size % neurons or (values.ndim > 1 and len(values) != neurons):
        raise InputError(f"A series shaped {values.shape} is not {neurons} neurons by their steps.")
    values = sign_extended(values.reshape(neurons, -1))
    starts = np.arange(delay, values.shape[1] - steps + 1, interval)
    if not len(starts):
        raise InputError(f"The series has {values.shape[1]} steps; a sample needs {delay + steps}.")
    return values.T[starts[:, None] + np.arange(steps)]

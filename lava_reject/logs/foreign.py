"""Arrays as other simulators, and Loihi's state probes, give them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array, check_each, check_integer, integers, names, numbers
from lava_reject.errors import InputError
from lava_reject.logs.mix_ups import check_keys

_AXES = (
    ("samples", "sample", "batch", "n", "b"),
    ("steps", "step", "time", "t"),
    ("classes", "class", "neurons", "outputs", "c"),
)
_STATE_BITS = 24


def in_our_order(given: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `axes` and `valid_steps`, and turn each step's output `spikes` into running counts.

    Arrays on disk stay there. Stated `axes` are kept as `axis_order`.
    """
    arrays = {n: a if hasattr(a, "shape") else np.asarray(a) for n, a in given.items()}
    check_keys(arrays)
    order = None
    if "axes" in arrays:
        order = arrays["axis_order"] = axis_order(arrays.pop("axes")[()])
    for name in sorted({"potentials", "spikes"} & set(arrays)):
        if order and arrays[name].ndim != len(order):
            raise InputError(f"axes names {len(order)} axes, but {name} are {arrays[name].shape}.")
        if arrays[name].ndim not in (2, 3):
            raise InputError(
                f"{name} must be shaped (samples, steps, classes); got {arrays[name].shape}."
            )
        if order or name == "spikes" or "valid_steps" in arrays:
            converted = _Converted(arrays[name], order, arrays.get("valid_steps"), name == "spikes")
            arrays[name] = converted[:] if isinstance(arrays[name], np.ndarray) else converted
    if "spikes" in arrays and "potentials" in arrays:
        arrays["spike_counts"] = arrays.pop("spikes")
    elif "spikes" in arrays:
        arrays["potentials"], arrays["counted"] = arrays.pop("spikes"), np.True_
    return arrays


class _Converted:
    """Potentials or spikes, whose runs of rows are read as (samples, steps, classes).

    Past a sample's valid steps its last values are held. Spikes come as running counts.
    """

    def __init__(self, array: Any, order: list[int] | None, valid_steps: Any, spikes: bool) -> None:
        self._array, self.axis_order, self._spikes = array, order or list(range(array.ndim)), spikes
        samples, *steps, classes = (array.shape[axis] for axis in self.axis_order)
        self.shape = (samples, steps[0] if steps else 1, classes)
        self.dtype = np.dtype(np.int32) if spikes else array.dtype
        valid = np.asarray(self.shape[1] if valid_steps is None else valid_steps[()])
        if valid.shape not in ((), (samples,)):
            raise InputError(
                f"valid_steps has shape {valid.shape}, but there are {samples} samples."
            )
        valid = integers(
            "valid_steps", np.ravel(valid), 0 if spikes else 1, self.shape[1], np.int64
        )
        self._valid = np.broadcast_to(valid, samples)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        valid = self._valid[rows, None, None]
        values = self._array[(slice(None),) * self.axis_order[0] + (rows,)].transpose(
            self.axis_order
        )
        values = values.reshape(len(valid), *self.shape[1:])
        if (padding := np.arange(self.shape[1])[:, None] >= valid).any():
            held = False if self._spikes else np.take_along_axis(values, valid - 1, axis=1)
            values = np.where(padding, held, values)
        if not self._spikes:
            return values
        first = rows.indices(len(self))[0]
        whole = (numbers("spikes", values, first) >= 0) & (values % 1 == 0)
        check_each("spikes", values, whole, "whole numbers from 0", first)
        return values.cumsum(axis=1, dtype=np.int32)


def axis_order(axes: ArrayLike) -> list[int]:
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

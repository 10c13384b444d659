"""Checks on the numbers that users hand in."""

import hashlib
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lava_reject.errors import InputError

Array = NDArray[Any]


def check_integer(name: str, value: object, low: int, high: int | None = None) -> None:
    """Raise unless `value` is an integer from `low` to `high`."""
    if (
        not isinstance(value, Integral)
        or int(value) < low
        or (high is not None and int(value) > high)
    ):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be an integer {allowed}; got {value!r}.")


def check_each(name: str, values: Array, fine: Array, rule: str, first_row: int = 0) -> None:
    """Raise at the first position where `fine` is false. `values` starts at row `first_row`."""
    if fine.all():
        return
    where = [int(axis) for axis in np.unravel_index(np.argmin(fine), fine.shape)]
    value = values[tuple(where)]
    if where:
        where[0] += first_row
    raise InputError(f"{name} must be {rule}; found {value} at {where}.")


def numbers(name: str, values: ArrayLike, first_row: int = 0) -> Array:
    """Return `values` as an array of finite real numbers."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers; got an array of {array.dtype}.")
    if array.dtype.kind == "f":
        check_each(name, array, np.isfinite(array), "finite", first_row)
    return array


def integers(name: str, values: ArrayLike, low: int, high: int, dtype: DTypeLike) -> Array:
    """Return a read-only copy of `values` as `dtype`, refusing to round or clip."""
    array = numbers(name, values)
    fine = (array >= low) & (array <= high)
    if array.dtype.kind == "f":
        fine &= array == np.rint(array)
    check_each(name, array, fine, f"whole numbers from {low} to {high}")
    array = array.astype(dtype, order="C")
    array.flags.writeable = False
    return array


def class_labels(values: ArrayLike, samples: int, classes: int | None = None) -> Array:
    """Return one class index per sample, from integers, floats, a column or one-hot rows."""
    labels = numbers("labels", values)
    if labels.shape in ((samples, 1), (1, samples)):
        labels = labels.reshape(samples)
    if labels.ndim not in (1, 2) or len(labels) != samples:
        raise InputError(f"labels have shape {labels.shape}, but there are {samples} samples.")
    if labels.ndim == 2:
        one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
        if not one_hot.all():
            raise InputError(
                f"labels have shape {labels.shape}, but row {np.argmin(one_hot)} is not one-hot."
            )
        if classes is not None and labels.shape[1] > classes:
            raise InputError(
                f"One-hot labels have {labels.shape[1]} classes, but there are {classes} outputs."
            )
        labels = labels.argmax(axis=1)
    labels = labels.astype(np.float64)
    bad = (labels != np.rint(labels)) | (labels < 0) | (labels >= (classes or 2**31))
    if bad.any():
        row = int(np.argmax(bad))
        allowed = f"0 to {classes - 1}, one per output" if classes else "whole numbers from 0"
        if labels.min() >= 1 and labels.max() == classes:
            allowed += ". If these count from 1, subtract 1"
        raise InputError(f"Label {labels[row]:g} in row {row} is no class: classes are {allowed}.")
    return labels.astype(np.int64)


def group_numbers(values: ArrayLike, samples: int) -> Array:
    """Return one integer per sample. A group's number or name gives the same in every file."""
    groups = np.asarray(values)
    if groups.shape not in ((samples,), (samples, 1)):
        raise InputError(f"groups have shape {groups.shape}, but there are {samples} samples.")
    groups = groups.reshape(samples)
    if groups.dtype.kind in "biu":
        return groups.astype(np.int64)
    if groups.dtype.kind == "f":
        return integers("groups", groups, -(2**53), 2**53, np.int64)
    names, kind = np.unique(groups.astype(str), return_inverse=True)
    digests = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names)
    return np.frombuffer(digests, "<i8")[kind]


def names(values: ArrayLike) -> tuple[str, ...]:
    """Return a list of names as text."""
    return tuple(
        v.decode(errors="replace") if isinstance(v, bytes) else str(v)
        for v in np.ravel(values).tolist()
    )

"""Mistakes in another simulator's log that pass every check on shape."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, class_labels
from lava_reject.errors import InputError

_KEYS = (
    *("potentials", "labels", "features", "groups", "spikes"),
    *("axes", "class_names", "valid_steps"),
)
_AXES = ("samples", "steps", "classes")
_GLANCE, _GLANCE_VALUES = 256, 2**22
_SMALL = 50  # So few samples may look like anything, and are not judged by their values alone.


def check_keys(arrays: Mapping[str, Any]) -> None:
    """Refuse an array whose name is one slip from a name that the log lacks."""
    numbered = {name for name in arrays if name[-1:].isdigit()}  # Such as a layer's `spikes2`.
    for name in sorted(set(arrays) - set(_KEYS) - numbered):
        for key in (key for key in _KEYS if key not in arrays and _slips(key) & _slips(name)):
            array = arrays[name]
            if array.dtype.kind in "OSU" if key == "axes" else array.ndim:
                raise InputError(
                    f"it has an array {name!r} but no {key!r}. Rename it to {key!r}, or, if it is "
                    "something else, to a name less like that."
                )


def _slips(name: str) -> set[str]:
    """A name's letters, with any one missing. Two names one slip apart share such a spelling."""
    letters = re.sub(r"_ids?$|[^a-z0-9]", "", name.lower())
    return {letters[:n] + letters[n + 1 :] for n in range(len(letters) + 1)}


def check_values(arrays: Mapping[str, Any], labels: Array | None) -> None:
    """Refuse swapped axes, spikes saved as potentials, and padding, from a glance at the rows.

    `arrays` are as `foreign.in_our_order` gives them.
    """
    potentials = arrays["potentials"]
    if len(potentials.shape) != 3 or potentials.dtype.kind not in "biuf":
        return
    samples, steps, classes = potentials.shape
    wanted = min(_GLANCE, max(_SMALL, _GLANCE_VALUES // (steps * classes)))
    rows = slice(0, None, max(1, samples // wanted))
    values, counted = potentials[rows], "counted" in arrays
    if not np.isfinite(values).all():
        return  # Reading says where.
    if not (counted or "spike_counts" in arrays):
        _check_not_spikes(values, samples)
    if "spike_counts" in arrays:
        standing, counted = arrays["spike_counts"][rows], True
    else:
        standing = values
    each_step = np.diff(standing.astype(np.float64), axis=1, prepend=0) if counted else standing
    order = arrays.get("axis_order")
    if labels is not None:
        truth = class_labels(labels, samples)
        _check_axes(each_step, counted, truth, rows, order)
        _check_labels(standing, counted, truth[rows])
    elif order is None and _time_is_first(each_step):
        raise InputError(
            f"its arrays have shape {potentials.shape}, and the leading class holds along the "
            "first axis but not the second, so they look like (steps, samples, classes). Add "
            "axes='steps,samples,classes', or axes='samples,steps,classes' if they are not."
        )
    if samples > _SMALL and "valid_steps" not in arrays and (padded := _padded_share(values)):
        raise InputError(
            f"about {padded:.0%} of its potentials drop to zero, or to one other value, and stay "
            "there. So they look zero-padded, and the label is read at the last step. Add "
            f"valid_steps, with each sample's number of steps, or valid_steps={steps} if not."
        )


def are_probabilities(potentials: Any) -> bool:
    """Whether the first rows are fractions that sum to 1 at every step."""
    if len(potentials) <= _SMALL or potentials.dtype.kind != "f":
        return False
    values = potentials[: _SMALL + 1]
    fractions = ((values >= 0) & (values <= 1)).all() and (values % 1).any()
    return bool(fractions and np.allclose(values.sum(axis=-1), 1, atol=0.01))


def _check_not_spikes(values: Array, samples: int) -> None:
    """Running counts may be 0 and 1 too, but they never fall."""
    evident = samples > _SMALL or values.dtype == np.bool_
    if evident and ((values == 0) | (values == 1)).all() and (values[:, 1:] < values[:, :-1]).any():
        raise InputError(
            "its potentials are all 0 or 1, so they look like each step's output spikes. Save them "
            "as spikes, not potentials; or, if they are potentials, multiply them by 2."
        )


def _check_axes(
    each_step: Array, summed: bool, labels: Array, rows: slice, order: Sequence[int] | None
) -> None:
    """Refuse the axes if another order predicts the labels far better.

    `each_step` holds the `rows`. Where its steps are `summed`, the label is the largest sum.
    """
    shape, given = (len(labels), *each_step.shape[1:]), 0.0
    best: Sequence[int] = ()
    lead = 0.0
    for axes in itertools.permutations(range(3)):
        if shape[axes[0]] != len(labels) or (axes[2] == 0 and rows.step > 1):
            continue
        traces, truth = each_step.transpose(axes), labels[rows] if axes[0] == 0 else labels
        right = ((traces.sum(axis=1) if summed else traces[:, -1]).argmax(axis=1) == truth).mean()
        if axes == (0, 1, 2):
            given = max(right, np.unique(truth, return_counts=True)[1].max() / len(truth))
        elif labels.max() < shape[axes[2]] and right - given - 3 / math.sqrt(len(truth)) > lead:
            best, lead = axes, right - given - 3 / math.sqrt(len(truth))
    if lead:
        places = [(order or range(3))[axis] for axis in best]
        named = [_AXES[role] for role in np.argsort(places)]
        raise InputError(
            f"the labels show that its arrays look like ({', '.join(named)}): read so, they are "
            f"right far more often. Save them with axes='{','.join(named)}'."
        )


def _check_labels(standing: Array, counted: bool, labels: Array) -> None:
    """Refuse labels from 1, and spike counts as potentials, where the labels show them."""
    leaders, room = standing[:, -1].argmax(axis=1), 3 / math.sqrt(len(labels))
    right = (leaders == labels).mean()
    if labels.min() > 0 and (leaders == labels - 1).mean() > right + room:
        raise InputError("its labels count from 1, and the outputs from 0. Save labels - 1.")
    counts = not counted and ((standing >= 0) & (standing % 1 == 0)).all()
    counts = counts and (standing == 0).mean() > 1 / 3
    if counts and (standing.sum(axis=1).argmax(axis=1) == labels).mean() > right + room:
        raise InputError(
            "its potentials are small counts whose sums predict the labels far better than their "
            "last step, so they look like each step's output spikes. Save them as spikes."
        )


def _time_is_first(each_step: Array) -> bool:
    """Whether each place on the second axis has a class of its own, as only samples do."""
    first, second, _ = each_step.shape
    if second <= _SMALL or len({row.tobytes() for row in each_step}) < 8:
        return False
    centred = each_step - each_step.mean(axis=2, keepdims=True, dtype=np.float64)
    centred /= np.abs(centred).max() or 1
    by_first, by_second = centred.mean(axis=1), centred.mean(axis=0)
    leaders, common = by_second.argmax(axis=1), by_first.mean(axis=0)
    by_first, by_second = by_first - common, by_second - common
    noise = (centred - by_first[:, None] - by_second - common).var()
    # Neighbouring steps are alike, and neighbouring samples are not.
    jumps = np.diff(by_second, axis=0).var() / 2 - noise / first
    return bool(
        jumps > max(noise / first, 4 * by_first.var(), (common**2).mean() / 4)
        and (leaders[1:] != leaders[:-1]).mean() > 0.25
    )


def _padded_share(potentials: Array) -> float:
    """The share of rows that end in zeros, if those come at once and at no other time.

    Potentials that leak reach zero gradually, and those that are reset to zero leave it again.
    """
    last = potentials[:, -1].astype(np.float64)
    flat = last[(np.ptp(last, axis=1) == 0) & (last[:, 0] <= 0), 0]  # Padding may be -1, too.
    size = np.abs(potentials - (np.median(flat) if len(flat) else 0.0)).max(axis=2)
    live = size > 0
    stopped = live.any(axis=1) & ~live[:, -1]
    pauses = (live[:, :-1] & ~live[:, 1:]).sum() - stopped.sum()
    if size.shape[1] < 4 or stopped.sum() < max(3, 10 * pauses):
        return 0.0
    size, ends = size[stopped], -1 - live[stopped, ::-1].argmax(axis=1)
    abrupt = np.median(size[np.arange(len(size)), ends] / size.max(axis=1)) > 0.5
    return float(stopped.mean()) if abrupt else 0.0

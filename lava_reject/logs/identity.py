"""Recognising samples: within a log, between two logs, and in a policy's memory."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import row_ids
from lava_reject.logs.traces import Traces, TraceSpec
from lava_reject.storage.schemas import stored

_HASHES = ("inputs", "contents", "potentials")
# A trace of this many whole numbers is unlikely to recur by chance, unless few of them change.
_DETAILED, _FEW_CHANGES = 32, 8
_HELD = 32
_FEW_SAMPLES = 12  # So few may all have even counts by chance.


@stored("Identity")
@dataclass(frozen=True, eq=False)
class Identity:
    """For each row, 64-bit hashes of what is known of it, the most telling first; and its group.

    Where different samples leave equal traces, their hashes are salted to tell them apart, and
    `recurring` keeps the most telling ones as they were.
    """

    inputs: Array | None = None
    contents: Array | None = None  # Potentials and features, where there are no inputs.
    potentials: Array | None = None
    groups: Array | None = None
    recurring: Array | None = None

    def __post_init__(self) -> None:
        known = [ids for field in fields(self) if (ids := getattr(self, field.name)) is not None]
        hashed = any(getattr(self, kind) is not None for kind in _HASHES)
        if not hashed or any(ids.ndim != 1 or len(ids) != len(known[0]) for ids in known):
            raise ValueError("its hashes are not one for each sample")

    @classmethod
    def of(
        cls,
        chunks: Iterable[Traces],
        inputs: Array | None,
        labels: Array | None,
        groups: Array | None,
    ) -> "Identity":
        """`inputs` are the hashes of the rows' inputs, where those are known."""
        if inputs is not None:
            traces = np.concatenate([row_ids(chunk.potentials) for chunk in chunks])
            return cls(inputs, None, _told_apart(traces, inputs), groups)
        potentials, contents, ends, silent, predicted, detailed = [], [], [], [], [], False
        for chunk in chunks:
            potentials.append(row_ids(chunk.potentials))
            if chunk.features is not None:
                contents.append(potentials[-1] ^ row_ids(chunk.features))
            last = chunk.potentials[:, -1]
            ends.append(row_ids(last if chunk.spec.steps > 1 else last.max(axis=1, keepdims=True)))
            silent.append(chunk.silent)
            predicted.append(chunk.predicted)
            detailed = detailed or _is_detailed(chunk)
        traces, plain = np.concatenate(potentials), np.concatenate(contents or potentials)
        active = ~np.concatenate(silent)
        known = None if labels is None else labels[active]
        unique = detailed and _never_alike(plain[active], np.concatenate(ends)[active], chunk.spec)
        outputs = np.concatenate(predicted)[active]
        copied = _repeats_are_copies(plain[active], known, outputs, detailed, unique)
        samples = np.where(active & copied, plain, _told_apart(plain))
        recurring = None if np.array_equal(samples, plain) else plain
        return cls(
            None, samples if contents else None, _told_apart(traces, samples), groups, recurring
        )

    @property
    def samples(self) -> Array:
        """A hash that two rows share only if they are one sample."""
        return getattr(self, self._most_telling)

    @property
    def _most_telling(self) -> str:
        return next(kind for kind in _HASHES if getattr(self, kind) is not None)

    def __getitem__(self, rows: Array) -> "Identity":
        known = (getattr(self, field.name) for field in fields(self))
        return Identity(*(None if ids is None else ids[rows] for ids in known))

    def unsalted(self) -> "Identity":
        """The same rows, with equal traces as one sample."""
        if self.recurring is None:
            return self
        return replace(self, recurring=None, **{self._most_telling: self.recurring})

    def originals(self) -> Array:
        """A mask of the rows that are no copies: neither oversampled, nor a frame that was held.

        One row counts again in each `_HELD` of a run, so that a sensor that froze still shows.
        """
        changes = np.r_[True, self.samples[1:] != self.samples[:-1]][: len(self.samples)]
        places = occurrence_numbers(changes.cumsum())
        return without_copies(self.unsalted().samples) & (places % _HELD == 0)

    def count_in(self, other: "Identity") -> Array:
        """How often each row is in `other`, by the most telling hash that both have."""
        for ours, theirs in ((getattr(self, kind), getattr(other, kind)) for kind in _HASHES):
            if ours is not None and theirs is not None:
                ordered = np.sort(theirs)
                return ordered.searchsorted(ours, "right") - ordered.searchsorted(ours)
        return np.zeros(len(self.samples), np.int64)

    def shares_group_with(self, other: "Identity") -> Array:
        """Which rows are of a group that `other` has."""
        if self.groups is None or other.groups is None:
            return np.zeros(len(self.samples), np.bool_)
        return np.isin(self.groups, other.groups)


def occurrence_numbers(ids: Array) -> Array:
    """How many earlier rows have each row's hash."""
    order, numbers = np.argsort(ids, kind="stable"), np.empty(len(ids), np.int64)
    numbers[order] = np.arange(len(ids)) - ids[order].searchsorted(ids[order])
    return numbers


def without_copies(ids: Array) -> Array:
    """Which rows are left once a data set that holds its samples k times over is thinned again.

    Under independent draws, the number of samples that occur k times is a mixture of Poisson
    terms, which is never far above its neighbours at k - 1 and k + 1. Copying makes a peak.
    """
    _, kind, counts = np.unique(ids, return_inverse=True, return_counts=True)
    spectrum = np.bincount(counts, minlength=3)
    room = 3 * np.sqrt((spectrum[1:-1] + 5.0) * (np.r_[spectrum[3:], 0] + 5))
    peaks = 2 + np.flatnonzero(spectrum[2:] > room)
    if len(counts) >= _FEW_SAMPLES and (every := int(np.gcd.reduce(counts))) > 1:
        return occurrence_numbers(ids) % every == 0
    if not len(peaks):
        return np.ones(len(ids), np.bool_)
    return ~np.isin(counts, peaks)[kind] | (occurrence_numbers(ids) == 0)


def _is_detailed(traces: Traces) -> bool:
    potentials, features = traces.potentials, traces.features
    changes = np.count_nonzero(np.diff(potentials, axis=1, prepend=0))
    changes += 0 if features is None else np.count_nonzero(features)
    large = potentials[0].size + traces.spec.features >= _DETAILED
    return (large and changes > _FEW_CHANGES * len(traces)) or bool((potentials % 1).any())


def _never_alike(ids: Array, ends: Array, spec: TraceSpec) -> bool:
    """Whether traces' `ends` alone tell them apart, so that chance would not repeat a whole one."""
    traces = len(np.unique(ids))
    return spec.steps * spec.classes >= 8 and len(np.unique(ends)) > 0.8 * traces >= _FEW_SAMPLES


def _repeats_are_copies(
    ids: Array, labels: Array | None, predicted: Array, detailed: bool, unique: bool
) -> bool:
    """Whether equal traces are copies of one sample, not different samples that look alike.

    A mistake's copies repeat its label, but for any that were relabelled. Its lookalikes mostly
    have other labels, or the network would not have answered as it did. Traces that should be
    `unique` need less agreement, and none if they repeat often.
    """
    if not without_copies(ids).all():
        return True
    if labels is None or not len(ids):
        return detailed
    _, first, kind, counts = np.unique(
        ids, return_index=True, return_inverse=True, return_counts=True
    )
    if detailed and (labels != labels[first][kind]).sum() < 3:
        return True
    if unique and counts[kind].mean() > 2.5:
        return True
    _, pair, agreeing = np.unique(
        kind * (labels.max() + 1) + labels, return_inverse=True, return_counts=True
    )
    mistakes = (labels != predicted) & (counts[kind] > 1)
    repeated = (agreeing[pair][mistakes] - 1) / (counts[kind][mistakes] - 1)
    return bool(repeated.sum() > (0.4 if unique else 0.75) * len(repeated))


def _told_apart(ids: Array, samples: Array | None = None) -> Array:
    """Replace each hash that several samples share with one that no other log will have."""
    if samples is None:
        samples = np.arange(len(ids), dtype=np.uint64)
    _, first, kind = np.unique(ids, return_index=True, return_inverse=True)
    shared = np.bincount(kind, samples != samples[first][kind])[kind] > 0
    salt = np.frombuffer(hashlib.sha256(ids.tobytes()).digest()[:8], "<u8")
    return np.where(shared, salt + samples, ids)

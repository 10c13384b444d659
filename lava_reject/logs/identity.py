"""Recognising samples: within a log, between two logs, and in a policy's memory."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data import row_ids
from lava_reject.logs.traces import Traces
from lava_reject.storage.schemas import stored

_DETAILED = 32  # A trace of this many whole numbers is unlikely to recur by chance.


@stored("Identity")
@dataclass(frozen=True, eq=False)
class Identity:
    """For each row, 64-bit hashes of what is known of it, the most telling first; and its group."""

    inputs: Array | None = None
    contents: Array | None = None  # Potentials and features, where there are no inputs.
    potentials: Array | None = None
    groups: Array | None = None

    @classmethod
    def of(
        cls,
        chunks: Iterable[Traces],
        inputs: Array | None,
        labels: Array | None,
        groups: Array | None,
    ) -> "Identity":
        if inputs is not None:
            traces = np.concatenate([row_ids(chunk.potentials) for chunk in chunks])
            return cls(inputs, None, _told_apart(traces, inputs), groups)
        potentials, contents, silent, predicted, detailed = [], [], [], [], False
        for chunk in chunks:
            potentials.append(row_ids(chunk.potentials))
            if chunk.features is not None:
                contents.append(potentials[-1] ^ row_ids(chunk.features))
            silent.append(chunk.silent)
            predicted.append(chunk.predicted)
            size = chunk.potentials[0].size + chunk.spec.features
            detailed |= size >= _DETAILED or bool((chunk.potentials % 1).any())
        traces = np.concatenate(potentials)
        samples = np.concatenate(contents or potentials)
        quiet = np.concatenate(silent)
        if _repeats_are_copies(samples[~quiet], labels, np.concatenate(predicted), quiet, detailed):
            samples = np.where(quiet, _told_apart(samples), samples)
        else:
            samples = _told_apart(samples)
        return cls(None, samples if contents else None, _told_apart(traces, samples), groups)

    @property
    def samples(self) -> Array:
        """A hash that two rows share only if they are one sample."""
        return next(ids for ids in (self.inputs, self.contents, self.potentials) if ids is not None)

    def __getitem__(self, rows: Array) -> "Identity":
        known = (getattr(self, field.name) for field in fields(self))
        return Identity(*(None if ids is None else ids[rows] for ids in known))

    def new_to(self, seen: Iterable["Identity"], trained_on: Array) -> Array:
        """Which rows neither the network's training nor any of `seen` has had."""
        return ~np.any([trained_on, *map(self.among, seen)], axis=0)

    def one_of_each_group(self, rows: Array) -> Array:
        """Of a mask of rows, the first of each group."""
        if self.groups is None:
            return rows
        places, first = np.flatnonzero(rows), np.zeros_like(rows)
        first[places[np.unique(self.groups[places], return_index=True)[1]]] = True
        return first

    def among(self, other: "Identity") -> Array:
        """Which rows are in `other`, by the most telling hash that both have, or share a group."""
        found = np.zeros(len(self.samples), np.bool_)
        for kinds in (("inputs", "contents", "potentials"), ("groups",)):
            for ours, theirs in ((getattr(self, kind), getattr(other, kind)) for kind in kinds):
                if ours is not None and theirs is not None:
                    found |= np.isin(ours, theirs)
                    break
        return found


def _repeats_are_copies(
    ids: Array, labels: Array | None, predicted: Array, silent: Array, detailed: bool
) -> bool:
    """Whether equal traces are copies of one sample, not different samples that look alike.

    Copies never differ in label. Where none do, a detailed trace or a repeated error settles it.
    """
    if labels is None:
        return detailed
    _, first, kind, counts = np.unique(
        ids, return_index=True, return_inverse=True, return_counts=True
    )
    labels, predicted = labels[~silent], predicted[~silent]
    if (labels != labels[first][kind]).any():
        return False
    return detailed or bool((labels != predicted)[counts[kind] > 1].any())


def _told_apart(ids: Array, samples: Array | None = None) -> Array:
    """Replace each hash that several samples share with one that no other log will have."""
    if samples is None:
        samples = np.arange(len(ids), dtype=np.uint64)
    _, first, kind = np.unique(ids, return_index=True, return_inverse=True)
    shared = np.bincount(kind, samples != samples[first][kind])[kind] > 0
    salt = np.frombuffer(hashlib.sha256(ids.tobytes()).digest()[:8], "<u8")
    return np.where(shared, salt + samples, ids)

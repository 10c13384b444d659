"""Which rows are evidence. Calibration, evaluation, the drift watch and the audit all ask here.

A row may equal another because it is a *copy* that someone made, a *replay* of a sample that the
policy has seen, or a *common input* such as a blank frame. The first two are no new evidence. The
third is part of the data, and must keep its weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs.identity import Identity, occurrence_numbers

_REPLAYS = 8  # A sample that comes back more often has become a common input.
_FEWEST_AUDITED = 500


@dataclass(frozen=True, eq=False)
class Census:
    """Masks over some rows."""

    unseen: Array  # Neither the network's training nor the policy has had this sample.
    new: Array  # Nor its group.
    first: Array  # It is the first new row of its sample.
    original: Array  # It is no copy of an earlier row.
    replayed: Array  # Its sample was seen exactly once elsewhere, and so is not a common input.
    watched: Array  # It is an original and no replay, and the first such row of a new group.

    @classmethod
    def of(
        cls,
        rows: Identity,
        seen: Sequence[Identity],
        trained_on: Array,
        calibrating: bool = False,
    ) -> "Census":
        """`seen` are the samples of a reference or a policy, and `trained_on` marks some `rows`.

        Rows that are `calibrating` will be seen themselves. Each then counts the others among what
        was seen, so that the drift watch's pool is filtered exactly as a later stream will be.
        """
        unseen, new_group = ~trained_on, np.ones(len(trained_on), np.bool_)
        plain, elsewhere = rows.unsalted(), np.zeros(len(trained_on), np.int64)
        for other in seen:
            unseen &= rows.count_in(other) == 0
            new_group &= ~rows.shares_group_with(other)
            elsewhere = np.maximum(elsewhere, plain.count_in(other.unsalted()[other.originals()]))
        original = rows.originals()
        if calibrating:
            elsewhere = np.maximum(elsewhere, plain.count_in(plain[original]) - 1)
        replayed = np.maximum(elsewhere, trained_on) == 1
        replayed[original] &= occurrence_numbers(plain.samples[original]) < _REPLAYS
        new, watched = unseen & new_group, original & ~replayed & new_group
        if rows.groups is not None:
            watched = _first_of_each(rows.groups, watched)
        return cls(unseen, new, _first_of_each(rows.samples, new), original, replayed, watched)

    @classmethod
    def watching(cls, watched: Array) -> "Census":
        """Of samples that are all new, some are `watched`."""
        every = np.ones(len(watched), np.bool_)
        return cls(every, every, every, every, ~every, np.asarray(watched, np.bool_))

    def audited(self, labelled: Array, groups: Array | None) -> Array:
        """Which of the `labelled` rows the audit takes.

        Errors cluster within groups, so it takes a random draw of about one row for each. But it
        takes some hundreds at least, so that a few groups can still refute.
        """
        rows = labelled & self.original
        if groups is None or not rows.any():
            return rows
        wanted = max(len(np.unique(groups[rows])), _FEWEST_AUDITED)
        return rows & (np.random.default_rng([0, 4]).random(len(rows)) < wanted / rows.sum())


def _first_of_each(keys: Array, among: Array) -> Array:
    first = among.copy()
    first[among] = occurrence_numbers(keys[among]) == 0
    return first

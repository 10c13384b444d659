"""Which rows of a log may be used, and how they are split. Nothing depends on their order."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import ProbeLog


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a log in rising order, each with its group. Groups are numbered in a seeded shuffle.

    Without groups in the log, each row is its own.
    """

    rows: Array
    groups: Array

    @classmethod
    def shuffled(cls, log: ProbeLog, rows: Array, seed: int) -> "Rows":
        keys = log.identity.samples if log.groups is None else log.groups
        kinds, kind = np.unique(keys[rows], return_inverse=True)
        return cls(rows, np.random.default_rng(seed).permutation(len(kinds))[kind])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(self.rows[chosen], self.groups[chosen])

    @property
    def units(self) -> int:
        """How many independent units there are."""
        return len(np.unique(self.groups))

    @property
    def largest(self) -> int:
        """The size of the largest group."""
        return int(np.bincount(self.groups).max())

    def split(self, count: int) -> tuple["Rows", "Rows"]:
        """About `count` rows and the rest, with groups whole. Given two, neither is empty."""
        kinds, sizes = np.unique(self.groups, return_counts=True)
        last = min(int(np.abs(sizes.cumsum() - count).argmin()), len(kinds) - 2)
        first = self.groups <= (kinds[last] if last >= 0 else -1)
        return self[first], self[~first]

    def folds(self, count: int) -> list[tuple["Rows", "Rows"]]:
        """For each fold, the other rows and its own."""
        fold = np.unique(self.groups, return_inverse=True)[1] % count
        return [(self[fold != number], self[fold == number]) for number in range(count)]

    def independent(self, log: ProbeLog, largest: int, seed: int) -> "Rows":
        """At most one row of each group, such that every row is equally likely to be drawn.

        So a small group is often passed over: the risk to bound is that of samples, not of groups.
        """
        order = np.lexsort((log.identity.samples[self.rows], self.groups))
        _, starts, sizes = np.unique(self.groups[order], return_index=True, return_counts=True)
        drawn = np.random.default_rng([seed, 1]).integers(largest, size=len(sizes))
        return self[np.sort(order[(starts + drawn)[drawn < sizes]])]


def unit_name(log: ProbeLog) -> str:
    """What counts as independent in a log, in words."""
    return "rows" if log.groups is None else "groups"

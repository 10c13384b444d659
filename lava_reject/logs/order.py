"""What the labels say about the order of a log's rows."""

import numpy as np

from lava_reject.arguments.arrays import Array


def label_changes(labels: Array) -> tuple[int, float]:
    """How often a row's label differs from the one before, and how often it would if shuffled."""
    fractions = np.unique(labels, return_counts=True)[1] / max(len(labels), 1)
    return np.count_nonzero(np.diff(labels)), (len(labels) - 1) * float(1 - fractions @ fractions)


def come_by_class(labels: Array) -> bool:
    """Whether the rows are sorted by class, as a whole or in blocks."""
    found, shuffled = label_changes(labels)
    return bool(shuffled >= 10 and found < shuffled / 4)


def look_shuffled(labels: Array, classes: int) -> bool:
    """Whether they are in no pattern, as sorted or alternating ones are."""
    found, shuffled = label_changes(labels)
    breaks = np.count_nonzero(np.diff(labels) % classes != 1)
    return bool(min(found, breaks) > 20 and found > shuffled / 2 and breaks > len(labels) / 4)

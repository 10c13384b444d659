"""How a set of decisions turned out, as a whole and for each class."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array


@dataclass(frozen=True)
class ClassOutcome:
    """The samples whose true class is `label`. `risk` is None where none was answered."""

    label: int
    samples: int
    coverage: float
    risk: float | None


def risk_of(accepted: Array, wrong: Array) -> float | None:
    """The share of the answers that are wrong, if there are any answers."""
    return float(wrong[accepted].mean()) if accepted.any() else None


def by_class(labels: Array, accepted: Array, wrong: Array) -> tuple[ClassOutcome, ...]:
    """The outcome for each class that occurs."""
    outcomes = []
    for label in np.unique(labels).tolist():
        own = labels == label
        risk = risk_of(accepted[own], wrong[own])
        outcomes.append(ClassOutcome(label, int(own.sum()), float(accepted[own].mean()), risk))
    return tuple(outcomes)

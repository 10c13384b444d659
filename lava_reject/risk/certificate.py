"""Certifies one of a sequence of rules, by Learn-then-Test with exact binomial tests.

Each rule's hypothesis is "more than `risk` of its answers are wrong". The rules are tested from
strict to lenient by Wiens's fallback procedure: some rules start with a share of the error
probability, a rule that passes hands all that it holds to the next, and one that fails loses it.
The chance that any rule passes wrongly is then at most 1 - confidence, however the rules depend on
each other and whether or not risk rises with coverage. The rules and shares must be fixed without
looking at the certifying rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betainc

from lava_reject.arguments.arrays import Array
from lava_reject.storage.schemas import stored

_STARTS = 16


@stored("Certificate")
@dataclass(frozen=True)
class Certificate:
    """With `confidence`, at most `risk` of the answers are wrong, on data like these `rows`."""

    risk: float
    confidence: float
    rows: int
    accepted: int
    errors: int

    def __post_init__(self) -> None:
        if not (
            0 < self.risk < 1 and 0 < self.confidence < 1 and 0 <= self.errors <= self.accepted
        ):
            raise ValueError("its certificate makes no sense")


def fewest_answers(risk: float, level: float) -> int:
    """How many answers, all right, it takes to pass at `level`."""
    return int(np.ceil(np.log(level) / np.log1p(-risk)))


def _p_values(accepted: Array, errors: Array, risk: float) -> Array:
    """The binomial tail, extended to counts that are not whole."""
    return np.where(
        accepted > errors, betainc(np.maximum(accepted - errors, 1e-9), errors + 1, 1 - risk), 1.0
    )


def plan_levels(accepted: Array, errors: Array, risk: float, confidence: float) -> Array:
    """Each rule's share of 1 - confidence, from the counts that other rows lead us to expect.

    Half is spread evenly over coverage, in case those rows mislead. The rest, with any share that
    would fall where even flawless answers are too few, goes to the rule most likely to pass.
    """
    total = 1 - confidence
    levels = np.zeros(len(accepted))
    share = total / 2 / _STARTS
    for wanted in accepted.max() * np.arange(1, _STARTS + 1) / _STARTS:
        rule = np.argmax(accepted >= wanted)
        if accepted[rule] >= fewest_answers(risk, share):
            levels[rule] += share
    with np.errstate(divide="ignore"):
        promise = np.log(_p_values(accepted, errors, risk))
    levels[np.lexsort((-np.arange(len(promise)), promise))[0]] += total - levels.sum()
    return levels


def certify(accepted: Array, errors: Array, levels: Array, risk: float) -> int | None:
    """The passing rule that answers most, from each rule's counts on the certifying rows."""
    p_values = bdtr(errors, accepted, risk)
    best, held = None, 0.0
    for rule, level in enumerate(levels):
        held += level
        if held and p_values[rule] <= held:
            best = rule if best is None or accepted[rule] >= accepted[best] else best
        else:
            held = 0.0
    return best


def growth_needed(accepted: Array, errors: Array, risk: float, confidence: float) -> float | None:
    """About how many times as many rows it would take to pass, at these error rates."""
    flawless = errors[accepted.argmax()] == 0
    level = (1 - confidence) / (1 if flawless else 2)
    telling = accepted >= accepted.max() / _STARTS  # A few right answers at the top prove nothing.
    for factor in np.geomspace(1.1, 10_000, 200):
        if _p_values(factor * accepted[telling], factor * errors[telling], risk).min() <= level:
            return float(factor)
    return None

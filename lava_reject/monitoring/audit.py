"""The audit: a sequential test of a certificate against true labels.

It is a mixture of Bernoulli likelihood ratios, over higher risks and over the answers at which
they might start. Each ratio loses on average while the risk is within the bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.monitoring.betting import Capital

FALSE_REFUTATIONS = 0.01
_ODDS_RATIOS = np.array([1.5, 2.5, 5.0, 14.0])  # Of an error, over the odds at the certified risk.
_FROM_THE_START = 0.7


@dataclass(frozen=True)
class AuditResult:
    """Of the `answers` with a true label, `errors` were wrong. `at` is the sample that refuted."""

    answers: int = 0
    errors: int = 0
    refuted: bool = False
    at: int | None = None


class Audit:
    """Refutes a bound on the risk. If the bound is true, the chance that it ever does is 1%.

    Half of its capital bets on all answers, and half on those that are no replay of a sample that
    the policy has seen. So neither counting replays nor leaving them out can hide errors.
    """

    def __init__(self, risk: float) -> None:
        right = -np.log1p(risk * (_ODDS_RATIOS - 1))
        self._gains = np.array([right, right + np.log(_ODDS_RATIOS)])
        self._capital = Capital(2, len(_ODDS_RATIOS), _FROM_THE_START)
        self.result = AuditResult()

    def observe(self, samples: Array, wrong: Array, replayed: Array) -> None:
        """Take in answers: their samples' numbers, which are wrong, and which are replays."""
        gains, last = self._gains[wrong.astype(np.intp)], self.result
        totals = self._capital.bet(np.stack([gains, gains * ~replayed[:, None]], axis=1))
        crossed = np.logaddexp(*totals.T) >= math.log(2 / FALSE_REFUTATIONS)
        at = int(samples[crossed.argmax()]) if crossed.any() and not last.refuted else last.at
        errors = last.errors + int(wrong.sum())
        self.result = AuditResult(last.answers + len(wrong), errors, at is not None, at)

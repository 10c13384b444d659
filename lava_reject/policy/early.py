"""Deciding before the last step, from the trace so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces
from lava_reject.scores.logistic import log_odds
from lava_reject.scores.prefix_classifier import PrefixClassifier
from lava_reject.scores.prefixes import describe
from lava_reject.storage.schemas import stored


@stored("EarlyExit", prefix_classifier="hunch")
@dataclass(frozen=True, eq=False)
class EarlyExit:
    """Two logistic models for each step but the last, on what `describe` makes of it.

    *Safety* is the log-odds that the leading class is right, and *hope* the log-odds that waiting
    would end in an answer. A sample is answered once safety reaches `answer_at`, or else rejected
    once hope is under `reject_under`. While nothing has reached the readout, it waits.

    Early on, one more step tells much, so both bars start further out: by `caution` and `patience`
    times 1 / sqrt(steps taken), less its value at the end.

    A step whose models are NaN is passed over.
    """

    safety: Array  # (steps - 1, columns + 1)
    hope: Array
    ranked: bool
    answer_at: float = np.inf
    reject_under: float = -np.inf
    caution: float = 0.0
    patience: float = 0.0
    prefix_classifier: PrefixClassifier | None = None

    @cached_property
    def bars(self) -> tuple[Array, Array]:
        """For each step but the last: the safety that answers, and the hope that waits on."""
        youth = np.arange(1, len(self.safety) + 2) ** -0.5
        youth = youth[:-1] - youth[-1]
        return self.answer_at + self.caution * youth, self.reject_under - self.patience * youth

    @cached_property
    def looks(self) -> Array:
        """For each step but the last, whether it has models."""
        return ~np.isnan(self.safety[:, -1])

    def columns(self, traces: Traces, step: int) -> Array:
        """What the models read."""
        return describe(traces, step, self.ranked, self.prefix_classifier)

    def outlook(self, traces: Traces, step: int) -> tuple[Array, Array]:
        """Safety and hope at `step`; NaN, which passes no threshold, for one that must wait."""
        rows = self.columns(traces, step)
        return log_odds(rows, self.safety[step]), log_odds(rows, self.hope[step])

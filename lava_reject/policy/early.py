"""Deciding before the last step, from the trace so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces
from lava_reject.runtime.jit import kernel
from lava_reject.scores.logistic import log_odds
from lava_reject.scores.prefix_classifier import PrefixClassifier
from lava_reject.scores.prefixes import describe
from lava_reject.storage.schemas import stored


@stored(
    "EarlyExit",
    right_models="safety",
    accept_models="hope",
    answer_margin="caution",
    reject_margin="patience",
    prefix_classifier="hunch",
)
@dataclass(frozen=True, eq=False)
class EarlyExit:
    """Two logistic models for each step but the last, on what `describe` makes of it.

    One gives the log-odds that the leading class is right, and the other the log-odds that waiting
    would end in an answer. `stop` compares them with `answer_at` and `reject_under`.

    Early on, one more step tells much, so both thresholds start further out: by their margins times
    1 / sqrt(steps taken), less its value at the end. A step whose models are NaN is passed over.
    """

    right_models: Array  # (steps - 1, columns + 1)
    accept_models: Array
    ranked: bool
    answer_at: float = np.inf
    reject_under: float = -np.inf
    answer_margin: float = 0.0
    reject_margin: float = 0.0
    prefix_classifier: PrefixClassifier | None = None

    @cached_property
    def thresholds(self) -> tuple[Array, Array]:
        """For each step but the last: the threshold that answers, and the one that rejects."""
        fading = np.arange(1, len(self.right_models) + 2) ** -0.5
        fading = fading[:-1] - fading[-1]
        return (
            self.answer_at + self.answer_margin * fading,
            self.reject_under - self.reject_margin * fading,
        )

    @cached_property
    def looks(self) -> Array:
        """For each step but the last, whether it has models."""
        return ~np.isnan(self.right_models[:, -1])

    def columns(self, traces: Traces, step: int) -> Array:
        """What the models read."""
        return describe(traces, step, self.ranked, self.prefix_classifier)

    def log_odds(self, traces: Traces, step: int) -> tuple[Array, Array]:
        """Of being right, and of being accepted. They are NaN while the readout is at rest."""
        rows = self.columns(traces, step)
        return log_odds(rows, self.right_models[step]), log_odds(rows, self.accept_models[step])


@kernel
def stop(right: Array, accept: Array, answer_at: Array, reject_under: Array) -> tuple[Array, Array]:
    """The stopping rule, with which a policy decides and its certificate counts.

    From log-odds shaped (rows, looks) and thresholds for each look, it gives the first look at
    which each row stops, or `looks` if none; and whether the row was answered there.
    """
    rows, looks = right.shape
    stops, answered = np.full(rows, looks), np.zeros(rows, np.bool_)
    for row in range(rows):
        for look in range(looks):
            answered[row] = right[row, look] >= answer_at[look]
            if answered[row] or accept[row, look] < reject_under[look]:
                stops[row] = look
                break
    return stops, answered

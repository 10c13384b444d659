"""Deciding before the last step, from the trace so far."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array
from lava_reject.logs import Traces
from lava_reject.scores.logistic import log_odds
from lava_reject.scores.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class EarlyExit:
    """Two logistic models for each step but the last, on its `Trajectory` and leading class.

    *Safety* is the log-odds that the leading class is right, and *hope* the log-odds that waiting
    would end in an answer. A sample is answered once safety reaches `answer_at`, or else rejected
    once hope is under `reject_under`. While nothing has reached the readout, it waits.
    """

    safety: Array  # (steps - 1, columns + 1)
    hope: Array
    ranked: bool
    answer_at: float = np.inf
    reject_under: float = -np.inf

    @staticmethod
    def describe(traces: Traces, step: int, ranked: bool) -> Array:
        """What the models read. It is NaN for a sample that must wait."""
        leader = traces.potentials[:, step].argmax(axis=1)
        rows = np.hstack(
            [Trajectory(step, ranked)(traces), leader[:, None] == np.arange(traces.spec.classes)]
        )
        rows[traces.at_rest(step)] = np.nan
        return rows

    def outlook(self, traces: Traces, step: int) -> tuple[Array, Array]:
        """Safety and hope at `step`; NaN, which passes no threshold, for one that must wait."""
        rows = self.describe(traces, step, self.ranked)
        return log_odds(rows, self.safety[step]), log_odds(rows, self.hope[step])

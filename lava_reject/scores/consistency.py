"""Self-consistency, or "kNN yourself" (Tsvi Lev): whether a small shift changes the answer."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.copies import AGREES, DISTANCE, LEAD
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence
from lava_reject.scores.logistic import fit_log_odds, log_odds
from lava_reject.storage.schemas import stored

COLUMNS = (
    "mean lead in shifted copies",
    "least lead in shifted copies",
    "agreement of shifted copies",
    "distance to shifted copies",
)


def among_copies(traces: Traces) -> Array:
    """`COLUMNS`."""
    assert traces.copies is not None
    each = traces.copies.astype(np.float64)
    means = each.mean(axis=1)
    least = each[:, :, LEAD].min(axis=1)
    return np.column_stack([means[:, LEAD], least, means[:, AGREES], means[:, DISTANCE]])


@stored("Consistency")
@dataclass(frozen=True, eq=False)
class Consistency(Score):
    """The log-odds that the label is right, from the copies alone."""

    weights: Array
    learns = last_step_only = True
    simple = False

    def __post_init__(self) -> None:
        if self.weights.ndim != 1:
            raise ValueError("its weights are no vector")

    @classmethod
    def why_unsupported(cls, spec: TraceSpec) -> str | None:
        return None if spec.copies else "it needs shifted copies, which record --shift 1 adds"

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Consistency":
        return cls(fit_log_odds(evidence[among_copies], ~evidence.wrong, fall_back=True))

    def confidence(self, evidence: Evidence) -> Array:
        return log_odds(evidence[among_copies], self.weights)

    @property
    def uses_copies(self) -> bool:
        return True

"""One regularised fit over all the evidence: trajectory, ranks, neighbours, label and copies."""

from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import TraceSpec
from lava_reject.scores import consistency, trajectory
from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence, predicted, silent
from lava_reject.scores.logistic import Prior, fit_log_odds, log_odds
from lava_reject.scores.neighbours import reference
from lava_reject.scores.neighbours.reference import FittingEvidence, Reference
from lava_reject.storage.schemas import stored


@stored("Fused")
@dataclass(frozen=True, eq=False)
class Fused(Score):
    """The log-odds that the label is right, linear in its `columns`."""

    reference: Reference
    ranked: bool
    weights: Array
    copies: bool = False
    usual: Array | None = None  # Each column's mean over the fitting rows.
    learns = True
    simple = False

    def __post_init__(self) -> None:
        if self.weights.ndim != 1:
            raise ValueError("its weights are no vector")

    @classmethod
    def fit(cls, evidence: Evidence, settings: Settings) -> "Fused":
        assert isinstance(evidence, FittingEvidence)
        spec, active = evidence.spec, ~evidence[silent]
        copies = bool(spec.copies) and settings.copies
        blank = cls(evidence.reference(), spec.pooled, np.zeros(0), copies)
        rows = blank.columns(evidence)[active]
        prior = None
        if evidence.reference_prior is not None:
            known, events = evidence.reference_prior.last_prior
            known = np.insert(known, -spec.classes, np.zeros(len(reference.COLUMNS)))
            prior = Prior(known, events)
        weights = fit_log_odds(rows, ~evidence.wrong[active], fall_back=True, prior=prior)
        return replace(blank, weights=weights, usual=rows.sum(axis=0) / max(len(rows), 1))

    def confidence(self, evidence: Evidence) -> Array:
        return log_odds(self.columns(evidence), self.weights)

    def columns(self, evidence: Evidence) -> Array:
        """The first is the margin."""
        spec = evidence.spec
        parts = [
            evidence[trajectory.Trajectory(spec.steps - 1, self.ranked)],
            evidence[self.reference],
            evidence[predicted][:, None] == np.arange(spec.classes),
        ]
        if self.copies:
            parts.append(evidence[consistency.among_copies])
        return np.hstack(parts)

    def column_names(self, spec: TraceSpec) -> list[str]:
        labels = ["the predicted class"] * spec.classes
        copies = consistency.COLUMNS * self.copies
        return [*trajectory.column_names(spec), *reference.COLUMNS, *labels, *copies]

    @property
    def uses_features(self) -> bool:
        return self.reference.reads_features

    @property
    def uses_ranks(self) -> bool:
        return self.ranked

    @property
    def uses_copies(self) -> bool:
        return self.copies

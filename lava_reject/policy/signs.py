"""The nonconformity scores of decisions, which the drift watch ranks. Reports call them signs."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.monitoring.watch import EARLY, Watch
from lava_reject.policy.decision import Decisions, Reason
from lava_reject.scores import Evidence
from lava_reject.scores.neighbours.reference import AGREEING, NEAREST


def raw_signs(watch: Watch, decisions: Decisions, evidence: Evidence | None) -> Array:
    """Not yet standardised. `evidence` is that of the same rows, with their features."""
    if watch.names == EARLY:  # Early and late confidences differ in scale: rejections go last.
        doubt = np.where(decisions.accepted, -decisions.confidence, np.inf)
        return np.column_stack([doubt, decisions.step])
    doubt = np.where(decisions.reason == Reason.SILENT.value, np.inf, -decisions.confidence)
    if watch.reference is None or evidence is None:
        return doubt[:, None]
    found = evidence[watch.reference]
    return np.column_stack([doubt, np.log1p(found[:, NEAREST]), -found[:, AGREEING]])


def signs_of(watch: Watch, decisions: Decisions, evidence: Evidence | None) -> Array:
    """A row for each decision."""
    return watch.standardised(raw_signs(watch, decisions, evidence), decisions.label)

"""Traces as they stood at some steps."""

from collections.abc import Sequence

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import Traces
from lava_reject.scores.evidence import Evidence, View
from lava_reject.scores.prefix_classifier import PrefixClassifier
from lava_reject.scores.trajectory import Trajectory, column_names

_MOST_ROWS = 50_000
_MOST_VALUES = 2**25  # Of all prefixes that are held in memory together.


def describe(
    traces: Traces, step: int, ranked: bool, prefix_classifier: PrefixClassifier | None = None
) -> Array:
    """The `Trajectory`, a column for each class, and the classifier's margin. NaN at rest."""
    classes = traces.leading(step)[:, None] == np.arange(traces.spec.classes)
    extra = [prefix_classifier(traces, step)] if prefix_classifier else []
    rows = np.column_stack([Trajectory(step, ranked)(traces), classes, *extra])
    rows[traces.at_rest(step)] = np.nan
    return rows


def as_many_as_fit(evidence: View, steps: int) -> View:
    """A fixed draw of the rows, few enough to hold `steps` prefixes of each."""
    columns = len(column_names(evidence.spec)) + evidence.spec.classes
    count = min(_MOST_ROWS, max(1, _MOST_VALUES // (steps * columns)))
    return evidence.take(np.sort(np.random.default_rng(0).permutation(len(evidence))[:count]))


def prefixes(
    evidence: Evidence, steps: Sequence[int], prefix_classifier: PrefixClassifier | None = None
) -> tuple[Array, Array]:
    """Each row's description at each of the `steps`, and its leading class."""
    parts, leaders, ranked = [], [], evidence.spec.pooled
    for chunk in evidence.chunks():
        parts.append(
            np.stack([describe(chunk, t, ranked, prefix_classifier) for t in steps], axis=1)
        )
        leaders.append(chunk.leading(slice(None))[:, list(steps)])
    return np.concatenate(parts), np.concatenate(leaders)

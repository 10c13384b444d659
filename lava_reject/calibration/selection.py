"""Fitting a score by name, and `auto`, which picks one by cross-validation."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.rows import Rows
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog
from lava_reject.risk import RiskCoverage
from lava_reject.scores import Evidence, Score, Settings
from lava_reject.scores.evidence import is_built_in
from lava_reject.scores.registry import AUTO, score_class

_SIMPLE = ("margin", "softmax-scaled", "pnorm")
_FITTED = "fused"
_FOLDS = 5
_CHECKED_ROWS = 32
_FEWEST_ERRORS = 10


def fit_score(name: str, evidence: Evidence, rows: Rows, settings: Settings) -> tuple[str, Score]:
    """Fit a score on `rows`, whose `evidence` this is, and say which score it is."""
    if name == AUTO:
        name = _select(evidence, rows, settings)
    score = score_class(name, evidence.spec).fit(evidence, settings)
    if not is_built_in(score) and isinstance(evidence.source, ProbeLog):
        _check_live_equals_offline(name, score, evidence.source)
    return name, score


def _check_live_equals_offline(name: str, score: Score, log: ProbeLog) -> None:
    """A certificate would be false for a score that reads the rest of its batch."""
    traces = log.read(slice(_CHECKED_ROWS))
    together = score.checked_confidence(Evidence(traces))
    if not score.uses_features and traces.features is not None:
        traces = replace(traces, features=None)
        try:
            score.confidence(Evidence(traces))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{name} reads features, so set uses_features = True.") from error
    alone = [score.checked_confidence(Evidence(traces[n : n + 1]))[0] for n in range(len(traces))]
    if not np.allclose(alone, together, rtol=1e-6, atol=1e-9 * np.abs(together).max()):
        raise InputError(
            f"{name} gives a sample another confidence alone than in a batch, so its live "
            "decisions would differ from those that were certified. Learn any scale in fit."
        )


def _select(evidence: Evidence, rows: Rows, settings: Settings) -> str:
    """NGOpt's filters and `knn` are not tried: `fused` weighs their evidence, in far less time."""
    wrong = evidence.wrong
    if min(wrong.sum(), (~wrong).sum()) < _FEWEST_ERRORS or rows.units < _FOLDS:
        return _SIMPLE[0]
    held_out = {name: np.empty(len(rows)) for name in (*_SIMPLE, _FITTED)}
    folds = [[rows.rows.searchsorted(part.rows) for part in fold] for fold in rows.folds(_FOLDS)]
    for name, confidence in held_out.items():
        kind = score_class(name, evidence.spec)
        if kind.simple:  # One number cannot overfit, and its scale would differ between folds.
            confidence[:] = kind.fit(evidence, settings).ranking(evidence)
            continue
        for others, own in folds:
            confidence[own] = kind.fit(evidence.take(others), settings).ranking(evidence.take(own))
    simple = min(_SIMPLE, key=lambda name: RiskCoverage.of(held_out[name], wrong).aurc)
    return _FITTED if _clearly_better(held_out[_FITTED], held_out[simple], wrong) else simple


def _clearly_better(challenger: Array, holder: Array, wrong: Array) -> bool:
    """Whether it ranks the errors lower, by more than one standard error of the paired difference.

    AURC itself hangs on the few errors near the top, and is too noisy to test.
    """
    drops = (rankdata(holder) - rankdata(challenger))[wrong]
    return bool(drops.mean() > drops.std() / np.sqrt(len(drops)))

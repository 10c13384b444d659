"""Fitting a score by name, and `auto`, which picks one by cross-validation."""

import numpy as np

from lava_reject.calibration.rows import Rows
from lava_reject.risk import RiskCoverage
from lava_reject.risk.bootstrap import resampled_aurcs
from lava_reject.scores import Evidence, Score, Settings
from lava_reject.scores.registry import AUTO, score_class

_SIMPLE = ("margin", "softmax-scaled", "pnorm")
_FITTED = "fused"
_FOLDS = 5
_FEWEST_ERRORS = 10
_CLEAR_WIN = 0.8  # The share of resamples in which a fitted score must beat the best simple one.


def fit_score(name: str, evidence: Evidence, rows: Rows, settings: Settings) -> tuple[str, Score]:
    """Fit a score on `rows`, whose `evidence` this is, and say which score it is."""
    if name == AUTO:
        name = _select(evidence, rows, settings)
    return name, score_class(name, evidence.spec).fit(evidence, settings)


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
    pair = {name: held_out[name] for name in (simple, _FITTED)}
    areas = resampled_aurcs(pair, wrong, rows.groups, np.random.default_rng(settings.seed))
    return _FITTED if (areas[_FITTED] < areas[simple]).mean() >= _CLEAR_WIN else simple

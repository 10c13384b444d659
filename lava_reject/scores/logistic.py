"""A standardised, regularised logistic regression."""

import warnings
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.linear import weighted_sums

# How far a standardised weight is expected to be from zero.
_USUAL = 0.1**0.5
_FREE = 1.0  # In a prior, and on one.
_HELD = 0.06  # On a column that a prior has weighed already.


class Prior(NamedTuple):
    """Weights for the first columns, from other rows. `events` counts their rarer outcome."""

    weights: Array
    events: int

    @classmethod
    def fit(cls, rows: Array, happened: Array) -> "Prior":
        events = _events(happened)
        return cls(_fit(rows, happened, _FREE)[:-1] if events else np.zeros(rows.shape[1]), events)


def fit_log_odds(
    rows: Array, happened: Array, fall_back: bool = False, prior: Prior | None = None
) -> Array:
    """A weight for each column, then an intercept, that give the log-odds of `happened`.

    Where only one outcome was seen, the odds are the same for every row; or, to `fall_back`, they
    rise with the first column. A `prior` counts if it has seen more events than these rows. They
    then set its scale, and correct it a little.
    """
    if not (events := _events(happened)):
        count, weights = int(happened.sum()), np.zeros(rows.shape[1])
        weights[0] = fall_back / (np.abs(rows[:, 0]).sum() / max(len(rows), 1) or 1)
        return np.r_[weights, np.log((count + 0.5) / (len(happened) - count + 0.5))]
    if prior is None or prior.events <= events:
        return _fit(rows, happened, _USUAL)
    known = np.pad(prior.weights, (0, rows.shape[1] - len(prior.weights)))
    freedom = np.r_[np.where(known, _HELD, _USUAL), _FREE]
    fitted = _fit(np.column_stack([rows, weighted_sums(rows, known)]), happened, freedom)
    return np.r_[fitted[:-2] + fitted[-2] * known, fitted[-1]]


def log_odds(rows: Array, fitted: Array) -> Array:
    """Apply what `fit_log_odds` returned."""
    return weighted_sums(rows, fitted[:-1]) + fitted[-1]


def _events(happened: Array) -> int:
    return int(min(happened.sum(), len(happened) - happened.sum()))


def _fit(rows: Array, happened: Array, freedom: Array | float) -> Array:
    from sklearn.linear_model import LogisticRegression

    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    unit = np.where(spread > 1e-9 * np.abs(mean), spread, np.inf) / freedom
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An unconverged fit ranks less well, and that is all.
        model = LogisticRegression(solver="newton-cholesky", tol=1e-5)
        model.fit((rows - mean) / unit, happened)
    weights = model.coef_[0] / unit
    return np.r_[weights, model.intercept_[0] - weights @ mean]

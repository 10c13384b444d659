"""A standardised, regularised logistic regression."""

import warnings

import numpy as np

from lava_reject.arrays import Array
from lava_reject.scores.linear import weighted_sums

_INVERSE_STRENGTH = 0.1


def fit_log_odds(rows: Array, happened: Array, fall_back: bool = False) -> Array:
    """A weight for each column, then an intercept, that give the log-odds of `happened`.

    Where only one outcome was seen, the odds are the same for every row; or, to `fall_back`, they
    rise with the first column.
    """
    from sklearn.linear_model import LogisticRegression

    count = int(happened.sum())
    if count in (0, len(happened)):
        weights = np.zeros(rows.shape[1])
        weights[0] = fall_back / (np.abs(rows[:, 0]).sum() / max(len(rows), 1) or 1)
        return np.r_[weights, np.log((count + 0.5) / (len(happened) - count + 0.5))]
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    spread = np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An unconverged fit ranks less well, and that is all.
        model = LogisticRegression(C=_INVERSE_STRENGTH, solver="newton-cholesky", tol=1e-5)
        model.fit((rows - mean) / spread, happened)
    weights = model.coef_[0] / spread
    return np.r_[weights, model.intercept_[0] - weights @ mean]


def log_odds(rows: Array, fitted: Array) -> Array:
    """Apply what `fit_log_odds` returned."""
    return weighted_sums(rows, fitted[:-1]) + fitted[-1]

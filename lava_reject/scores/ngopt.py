"""Fits a linear filter to RC area with Nevergrad's NGOpt (the paper's Eq. 15)."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lava_reject.arguments.arrays import Array
from lava_reject.risk import RiskCoverage
from lava_reject.scores.base import Settings
from lava_reject.scores.evidence import Evidence, silent
from lava_reject.scores.linear import weighted_sums


def fit_filter(
    rows: Array,
    evidence: Evidence,
    settings: Settings,
    to_weights: Callable[[Array], Array] = np.asarray,
) -> tuple[Array, str]:
    """Weights for the columns of `rows` whose sums rank best, and the optimiser NGOpt chose."""
    columns = np.asfortranarray(rows)
    quiet, wrong = np.flatnonzero(evidence[silent]), np.flatnonzero(evidence.wrong)

    def rc_area(point: Array) -> float:
        confidence = weighted_sums(columns, to_weights(point))
        confidence[quiet] = -np.inf
        return RiskCoverage(np.sort(confidence), np.sort(confidence[wrong])).rc_area

    point, optimiser = minimise(rc_area, rows.shape[1], settings)
    return to_weights(point), optimiser


def minimise(loss: Callable[[Array], float], size: int, settings: Settings) -> tuple[Array, str]:
    """The best point that NGOpt finds, and the name of the optimiser that it chose."""
    nevergrad = import_nevergrad()

    with (
        _seeded(settings.seed),
        threadpool_limits(1),
        _rare_collections(),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # Its optimisers warn of plateaus, and RC area has many.
        # Unbounded: with bounds, nevergrad 1.0.12 does not repeat, and crashes on NumPy 2.
        space = nevergrad.p.Array(shape=(size,))
        space.random_state = np.random.RandomState(settings.seed)
        # NGOpt only picks an optimiser. Its forwarding costs as much as the loss, so skip it.
        chosen = nevergrad.optimizers.NGOpt(space, budget=settings.budget).optim
        return np.array(chosen.minimize(loss).value, np.float64), chosen.name


def import_nevergrad() -> Any:
    """Importing it takes a second, and draws from NumPy's global generator."""
    with _seeded(0):
        import nevergrad
    return nevergrad


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, which some of the optimisers use, and then restore it."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Collecting garbage as often as usual would take a fifth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)

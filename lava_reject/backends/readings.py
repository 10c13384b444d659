"""Choosing among the plausible readings of a NIR file, or stopping where they disagree."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.floating.backend import FloatBackend
from lava_reject.backends.misreading import clearly_better, predict
from lava_reject.backends.targets import local_backend
from lava_reject.data.setup import Setup
from lava_reject.importers.imported import Imported
from lava_reject.importers.sources import Source, unsettled
from lava_reject.logs import TraceSpec

_ROWS = 200
_TOLERANCE = 0.02  # Readings agree if at most this fraction of their labels differ.


def as_recorded(source: Source, setup: Setup, like: TraceSpec | None) -> Setup:
    """`setup`, with the reading that gave the traces `like`, if only their fingerprint says."""
    if like is None or not like.fingerprint or setup.framework or not source.is_nir:
        return setup
    readings = source.readings(setup) + source.readings(Setup(framework="plain").over(setup))
    for opened in source.possible(readings):
        if local_backend(opened).spec.fingerprint == like.fingerprint:
            return opened.setup
    return setup


def check_readings(
    first: Imported, others: list[Imported], inputs: Array, labels: Array | None
) -> None:
    """Refuse the `first` reading if another gives other labels to some of the prepared `inputs`.

    Each runs in floats. A rival is ruled out if it gives one answer to everything, if it does far
    worse, or if it differs only where the first is right.
    """
    backends: dict[str | None, tuple[Setup, FloatBackend]] = {}
    for opened in (first, *others) if others else ():
        backend = FloatBackend(opened.network, opened.original)
        backends.setdefault(backend.spec.fingerprint, (opened.setup, backend))
    if len(backends) < 2:
        return
    rows = spread_rows(len(inputs), _ROWS)
    sample, truth = np.asarray(inputs[rows]), None if labels is None else np.asarray(labels)[rows]
    found = [(setup, predict(backend, sample)) for setup, backend in backends.values()]
    own = found[0][1]

    def objects(other: Array) -> bool:
        if np.ptp(own) and not np.ptp(other):
            return False
        differ, allowed = other != own, _TOLERANCE * len(rows)
        if truth is None:
            return bool(differ.sum() > allowed)
        harm = differ.sum() > allowed and (differ & (own != truth)).sum() > allowed / 2
        return bool(harm) and not clearly_better(own == truth, other == truth)

    if any(objects(other) for _, other in found[1:]):
        if truth is None:
            table = [(setup, f"{(y == own).mean():4.0%} as the first") for setup, y in found]
        else:
            table = [(setup, f"{(y == truth).mean():6.1%} right") for setup, y in found]
        raise unsettled(f"their answers differ on {len(rows)} of your samples", table)


def spread_rows(samples: int, most: int) -> Array:
    """Evenly spaced rows, since data is often sorted by class."""
    return np.unique(np.linspace(0, samples - 1, min(most, samples)).astype(int))

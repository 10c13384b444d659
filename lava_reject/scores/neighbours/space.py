"""The space in which neighbours are sought, and the short integer codes of samples in it."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.scores.linear import transform
from lava_reject.storage.schemas import stored

# With codes no longer than this, every squared distance is a whole number below 2^24. So float32
# computes it exactly, in whatever order, and a search does not depend on its batch.
_LONGEST = 2000.0
_SKETCH_ITERATIONS = 2


@stored("Projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """Centres vectors and, if they are long, keeps their first principal components."""

    offset: Array
    axes: Array | None

    def __post_init__(self) -> None:
        if self.offset.ndim != 1:
            raise ValueError("its projection's offset is no vector")

    @classmethod
    def fit(cls, sample: Array, dimensions: int, centre: bool, seed: int) -> "Projection":
        from sklearn.utils.extmath import randomized_svd

        mean = sample.mean(axis=0) * centre
        if sample.shape[1] <= dimensions:
            return cls(mean, None)
        _, _, axes = randomized_svd(
            sample - mean, dimensions, n_iter=_SKETCH_ITERATIONS, random_state=seed
        )
        # Half precision loses nothing that matters here, and halves the policy's file.
        axes = np.ascontiguousarray(axes.T, np.float16).astype(np.float32)
        return cls(mean @ axes, axes)

    def __call__(self, vectors: Array, exact: bool = True) -> Array:
        """Unless `exact`, the last bits may depend on the batch, for speed."""
        vectors = vectors.astype(np.float32)
        if self.axes is not None:
            vectors = transform(vectors, self.axes) if exact else vectors @ self.axes
        return vectors - self.offset


@stored("Coder")
@dataclass(frozen=True, eq=False)
class Quantiser:
    """From projected vectors to codes whose plain distances are those of the metric."""

    mixing: Array
    normalise: bool
    scale: float

    def __post_init__(self) -> None:
        if self.mixing.ndim != 2:
            raise ValueError("its quantiser's mixing is no matrix")

    @classmethod
    def fit(cls, points: Array, labels: Array, metric: str, dimensions: int) -> "Quantiser":
        points = points[:, :dimensions].astype(np.float64)
        size = points.shape[1]
        mixing = _whitening(points, labels) if metric == "adapted" else np.eye(size)
        normalise = metric in ("adapted", "cosine")
        longest = 1.0 if normalise else float(np.linalg.norm(points, axis=1).max()) or 1.0
        # Long codes need few levels for each coordinate, and so compress well.
        length = np.clip(2000 / np.sqrt(size), 200, _LONGEST / 2)
        return cls(mixing.astype(np.float32), normalise, float(length / longest))

    def __call__(self, points: Array) -> Array:
        mixed = transform(points[:, : len(self.mixing)], self.mixing).astype(np.float64)
        length = np.sqrt((mixed * mixed).sum(axis=1, keepdims=True)).clip(min=1e-30)
        factor = (
            self.scale / length if self.normalise else np.minimum(self.scale, _LONGEST / length)
        )
        return np.rint(mixed * factor).astype(np.float32)


def _whitening(points: Array, labels: Array) -> Array:
    """Shrinks the directions in which samples of one class differ most."""
    residues = points.copy()
    for label in np.unique(labels):
        residues[labels == label] -= points[labels == label].mean(axis=0)
    variances, axes = np.linalg.eigh(residues.T @ residues / len(points))
    return axes / np.sqrt(variances.clip(min=0) + (variances.mean() or 1.0))

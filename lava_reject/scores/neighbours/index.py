"""Nearest-neighbour search over integer codes, with faiss."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arrays import Array

_MOST_UNDIVIDED = 8192
_CELLS_SEARCHED = 16


@dataclass(frozen=True, eq=False)
class Index:
    """Codes in cells around `centres`. A search reads the nearest cells, so one is exact.

    Even one cell goes through faiss's inverted file, which scans for each query alone and so
    breaks ties the same way in any batch.
    """

    codes: Array
    centres: Array
    chebyshev: bool

    @classmethod
    def of(cls, codes: Array, chebyshev: bool, exact: bool, seed: int) -> "Index":
        centres = np.zeros((1, codes.shape[1]))
        if not exact and len(codes) > _MOST_UNDIVIDED:
            with _faiss() as faiss:
                cells = math.isqrt(len(codes)) // 2
                means = faiss.Kmeans(codes.shape[1], cells, niter=10, seed=seed % 2**31)
                means.train(codes)
            centres = np.rint(means.centroids)
        return cls(codes.astype(np.int16), centres.astype(np.int16), chebyshev)

    def search(self, codes: Array, count: int) -> tuple[Array, Array]:
        """The distances to the `count` nearest, and their places; -1 where the cells run out."""
        with _faiss():
            distances, places = self._cells.search(codes, count)
        return distances if self.chebyshev else np.sqrt(distances), places

    @cached_property
    def _cells(self) -> Any:
        with _faiss() as faiss:
            size, metric = (
                self.codes.shape[1],
                faiss.METRIC_Linf if self.chebyshev else faiss.METRIC_L2,
            )
            centres = faiss.IndexFlat(size, metric)
            centres.add(self.centres.astype(np.float32))
            cells = faiss.IndexIVFFlat(centres, size, len(self.centres), metric)
            cells.add(self.codes.astype(np.float32))
        cells.nprobe = _CELLS_SEARCHED
        return cells


@contextmanager
def _faiss() -> Iterator[Any]:
    """faiss on this thread alone. OpenMP's threads would not survive the fork that starts Lava."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)

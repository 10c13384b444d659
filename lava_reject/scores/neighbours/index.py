"""Nearest-neighbour search over integer codes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import kernel
from lava_reject.storage.schemas import stored

_MOST_UNDIVIDED = 8192
_CELLS_SEARCHED = 16


@stored("Index")
@dataclass(frozen=True, eq=False)
class Index:
    """Codes in cells around `centres`. A search reads the nearest cells, so one is exact.

    Even one cell goes through faiss's inverted file, which scans for each query alone and so
    breaks ties the same way in any batch.
    """

    codes: Array
    centres: Array
    chebyshev: bool

    def __post_init__(self) -> None:
        if (
            self.codes.ndim != 2
            or self.centres.shape[1:] != self.codes.shape[1:]
            or not (self.codes.size and self.centres.size)
        ):
            raise ValueError("its reference's codes and centres do not fit each other")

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
        if codes.shape[1:] != self.codes.shape[1:]:
            raise ValueError("its reference's codes have the wrong length")
        if self.chebyshev:
            return _nearest_by_largest_gap(codes.astype(np.int16), self.codes, count)
        with _faiss():
            distances, places = self._cells.search(codes, count)
        return np.sqrt(distances), places

    @cached_property
    def _cells(self) -> Any:
        with _faiss() as faiss:
            size = self.codes.shape[1]
            centres = faiss.IndexFlatL2(size)
            centres.add(self.centres.astype(np.float32))
            cells = faiss.IndexIVFFlat(centres, size, len(self.centres))
            cells.add(self.codes.astype(np.float32))
        cells.nprobe = _CELLS_SEARCHED
        return cells


@kernel
def _nearest_by_largest_gap(queries: Array, codes: Array, count: int) -> tuple[Array, Array]:
    """Ties go to the first. Unlike faiss, it leaves a code at the first gap that is too wide."""
    distances = np.full((len(queries), count), np.inf, np.float32)
    places = np.full((len(queries), count), -1, np.int64)
    for start in range(0, len(codes), 512):  # So many stay in the cache for all queries.
        for row, query in enumerate(queries):
            best, found = distances[row], places[row]
            for place in range(start, min(start + 512, len(codes))):
                gap, limit, rank = 0, min(best[-1], 2.0**16), count - 1
                for axis in range(len(query)):
                    gap = max(gap, abs(query[axis] - codes[place, axis]))
                    if axis % 4 == 3 and gap >= limit:
                        break
                if gap < limit:
                    while rank and best[rank - 1] > gap:
                        best[rank], found[rank], rank = best[rank - 1], found[rank - 1], rank - 1
                    best[rank], found[rank] = gap, place
    return distances, places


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

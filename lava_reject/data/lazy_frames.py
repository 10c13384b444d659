"""Frames that are made when they are read, so that a data set need not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import RunError
from lava_reject.runtime.parallel import in_threads


@dataclass(frozen=True, eq=False)
class LazyFrames:
    """Stands in for an array. Indexing picks rows, and `np.asarray` has `make` give each."""

    make: Callable[[int], Array]
    rows: Array
    sample_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.sample_shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Any:
        if np.ndim(chosen := self.rows[rows]):
            return replace(self, rows=chosen)
        return self.make(int(chosen)).reshape(self.sample_shape)

    def reshape(self, *shape: int) -> Any:
        return replace(self, sample_shape=shape[1:])

    def held(self) -> Array:
        """All rows, made on all cores, in no more memory than they need."""
        try:
            frames = np.empty(self.shape, np.uint8)
        except MemoryError:
            raise RunError(
                f"Inputs shaped {self.shape} do not fit in memory. Take fewer --rows."
            ) from None
        for row, frame in enumerate(in_threads(self.__getitem__, range(len(self)))):
            frames = frames.astype(np.result_type(frames, frame), copy=False)
            frames[row] = frame
        return frames

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(np.stack([self[row] for row in range(len(self))]), dtype)

"""Each sample followed by four shifted copies of itself, for "kNN yourself"."""

import math
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError

MOVES = ((0, 1), (0, -1), (1, 0), (-1, 0))


def shifted(images: Array, down: int, right: int) -> Array:
    """Moved along the last two axes, with zeros coming in."""
    moved = np.zeros_like(images)
    source, target = (
        (..., *(slice(max(by, 0), min(by, 0) or None) for by in (sign * down, sign * right)))
        for sign in (-1, 1)
    )
    moved[target] = images[source]
    return moved


def image_plane(input_shape: tuple[int, ...], sample_shape: tuple[int, ...]) -> tuple[int, int]:
    """The height and width of a network's input: its own, the data's, or a square's."""
    size = math.prod(input_shape)
    if len(input_shape) == 3 and min(input_shape[1:]) > 1:
        return input_shape[1], input_shape[2]
    if (
        len(sample_shape) > 1
        and min(sample_shape[-2:]) > 4
        and size % math.prod(sample_shape[-2:]) == 0
    ):
        return sample_shape[-2], sample_shape[-1]
    for channels in (1, 2) if sample_shape[-1] == size else ():
        if channels * (side := math.isqrt(size // channels)) ** 2 == size:
            return side, side
    raise InputError(f"Only images can be shifted, and samples shaped {sample_shape} are none.")


def with_copies(inputs: Array, plane: tuple[int, int], shift: int) -> Any:
    """Five rows for each of `inputs`, made when they are read."""
    if shift >= min(plane):
        raise InputError(f"A shift of {shift} moves an image of {plane} out of sight.")
    moves = np.array([(0, 0), *MOVES]) * shift

    def make(row: int) -> Array:
        return shifted(inputs[row // len(moves)].reshape(-1, *plane), *moves[row % len(moves)])

    return LazyFrames(make, np.arange(len(inputs) * len(moves)), inputs.shape[1:])

"""A sample's input as a picture."""

import math

import numpy as np

from lava_reject.arguments.arrays import Array


def picture(sample: Array) -> Array | None:
    """Grey or RGB bytes. Frames are summed over time and polarity."""
    values = np.asarray(sample, np.float64)
    if values.ndim == 1 or (values.ndim == 2 and values.shape[1] > 4 * len(values) + 64):
        flat = values.reshape(-1, values.shape[-1]).sum(axis=0)
        sides = [
            side
            for count in (1, 2)
            if count * (side := math.isqrt(len(flat) // count)) ** 2 == len(flat)
        ]
        if not sides:
            return None
        values = flat.reshape(-1, sides[0], sides[0])
    if values.ndim == 3 and len(values) == 3:
        values = np.moveaxis(values, 0, -1)
    elif not (values.ndim == 3 and values.shape[2] == 3):
        values = values.squeeze(-1) if values.shape[-1] == 1 else values
        values = values.reshape(-1, *np.atleast_2d(values).shape[-2:]).sum(axis=0)
    values = values - min(values.min(), 0)
    return np.rint(255 * values / (values.max() or 1)).astype(np.uint8)

"""Ways in which the world can change, for images (samples, y, x) and event frames (..., y, x)."""

import numpy as np
from scipy import ndimage


def _is_image(inputs):
    return inputs.ndim == 3


def noise(inputs, level, random):
    if _is_image(inputs):
        return (inputs + random.normal(0, 12 * level, inputs.shape)).clip(0, 255).astype(np.uint8)
    return inputs + random.poisson(0.02 * level, inputs.shape).astype(np.uint8)


def shift(inputs, level, random):
    """A camera that slipped: right by a pixel at odd levels, and down at even ones."""
    moves = (0,) * (inputs.ndim - 2) + (level // 2, (level + 1) // 2)
    return ndimage.shift(inputs, moves, order=0)


def blur(inputs, level, random):
    spread = ndimage.gaussian_filter(inputs.astype(np.float32), 0.25 * level, axes=(-2, -1))
    return (spread + random.random(inputs.shape, np.float32)).clip(max=255).astype(np.uint8)


def occlusion(inputs, level, random):
    """A black square, anywhere in the middle."""
    side, covered = 1 + level, inputs.copy()
    corners = random.integers(4, inputs.shape[-1] - 3 - side, (len(inputs), 2))
    for sample, (y, x) in zip(covered, corners, strict=True):
        sample[..., y : y + side, x : x + side] = 0
    return covered


KINDS = {kind.__name__: kind for kind in (noise, shift, blur, occlusion)}

"""A convolution written out as a sparse matrix."""

import math
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError

MAX_SYNAPSES = 2**26


def conv_matrix(
    weights: Array,
    before: tuple[int, ...],
    shape: tuple[int, ...],
    stride: tuple[int, int],
    padding: tuple[int, int] = (0, 0),
    dilation: tuple[int, int] = (1, 1),
) -> Any:
    """The CSR matrix from images shaped `before` to `shape`. Taps outside the image read zero.

    `weights` is in torch's order, and its second axis implies the groups.
    """
    from scipy.sparse import csr_matrix

    if (count := weights.size * math.prod(shape[1:])) > MAX_SYNAPSES:
        raise InputError(
            f"its convolution would have to be listed as {count:,} synapses; "
            f"the limit is {MAX_SYNAPSES:,}."
        )
    outputs, inputs, *kernel = weights.shape
    down, across = map(tap_places, shape[1:], kernel, stride, padding, dilation)
    inside = ((down >= 0) & (down < before[1]))[:, None, :, None]
    y, x, tap_y, tap_x = np.nonzero(inside & ((across >= 0) & (across < before[2]))[:, None])
    output, channel = np.arange(outputs)[:, None, None], np.arange(inputs)[:, None]
    channel = channel + output // (outputs * inputs // before[0]) * inputs
    targets = (output * shape[1] + y) * shape[2] + x
    sources = (channel * before[1] + down[y, tap_y]) * before[2] + across[x, tap_x]
    places = (np.broadcast_to(targets, sources.shape).ravel(), sources.ravel())
    size = (math.prod(shape), math.prod(before))
    return csr_matrix((weights[:, :, tap_y, tap_x].ravel(), places), size)


def tap_places(outputs: int, taps: int, stride: int, padding: int, dilation: int) -> Array:
    """Along one axis, the input that each output reads with each tap. Some lie in the padding."""
    return np.arange(outputs)[:, None] * stride + np.arange(taps) * dilation - padding

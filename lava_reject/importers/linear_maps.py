"""Real-valued affine maps between layers. A chain of them is folded into one."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.network.matrices import conv_matrix
from lava_reject.network.synapses import Shape, windows

Sizes = tuple[int, int]


@dataclass(frozen=True, eq=False)
class LinearMap:
    """From `before` to `shape`. `weights` is a conv kernel, a dense matrix or a sparse one."""

    before: Shape
    shape: Shape
    weights: Any
    bias: Array  # It broadcasts to `shape`.
    stride: Sizes = (1, 1)
    padding: Sizes = (0, 0)
    dilation: Sizes = (1, 1)

    @classmethod
    def scaling(cls, shape: Shape, factors: Array | float = 1.0) -> "LinearMap":
        from scipy.sparse import diags

        return cls(
            shape, shape, diags(np.broadcast_to(factors, shape).ravel()).tocsr(), np.zeros(1)
        )

    @classmethod
    def to_channels_last(cls, shape: Shape) -> "LinearMap":
        """Flattens an image in the order of rows, columns and channels."""
        order = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), 0, -1).ravel()
        return cls(shape, order.shape, cls.scaling(shape).weights[order], np.zeros(1))

    @classmethod
    def dense(cls, before: Shape, weights: Array, bias: Array) -> "LinearMap":
        if weights.ndim != 2 or weights.shape[1] != math.prod(before):
            raise InputError(f"its weights of {weights.shape} do not fit its input of {before}.")
        return cls(before, weights.shape[:1], weights, _biases(bias, len(weights)))

    @classmethod
    def conv(
        cls,
        before: Shape,
        kernel: Array,
        bias: Array,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
    ) -> "LinearMap":
        if (
            min(*stride, *dilation) < 1
            or min(padding) < 0
            or max(*stride, *padding, *dilation) > 127
        ):
            raise InputError("its stride, padding and dilation must be from 1 (or 0) to 127.")
        if not kernel.size:
            raise InputError("its kernel is empty.")
        span = tuple(((np.array(kernel.shape[2:]) - 1) * dilation + 1).tolist())
        shape = (len(kernel), *windows("It", before, span, stride, padding))
        if before[0] % kernel.shape[1] or len(kernel) % (before[0] // kernel.shape[1]):
            raise InputError(f"its weights of {kernel.shape} do not fit its input of {before}.")
        bias = _biases(bias, len(kernel))[:, None, None]
        return cls(before, shape, kernel, bias, stride, padding, dilation)

    @property
    def is_conv(self) -> bool:
        return self.weights.ndim == 4

    @property
    def groups(self) -> int:
        return self.before[0] // self.weights.shape[1]

    @property
    def synapses(self) -> int:
        return self.weights.size * (math.prod(self.shape[1:]) if self.is_conv else 1)

    @cached_property
    def matrix(self) -> Any:
        """Shaped (outputs, inputs)."""
        if not self.is_conv:
            return self.weights
        geometry = (self.stride, self.padding, self.dilation)
        return conv_matrix(self.weights, self.before, self.shape, *geometry)

    def then(self, after: "LinearMap") -> "LinearMap":
        """The one map that does this and then `after`."""
        bias = after.bias
        if self.bias.any():
            passed = after.matrix @ np.broadcast_to(self.bias, self.shape).ravel()
            bias = passed.reshape(after.shape) + bias
        merged = self._merged(after) if self.is_conv and after.is_conv else None
        if merged is not None and merged.shape == after.shape:
            return replace(merged, bias=bias)
        return LinearMap(self.before, after.shape, after.matrix @ self.matrix, bias)

    def _merged(self, after: "LinearMap") -> "LinearMap | None":
        """A pooling and a convolution, in either order, as one convolution where that is exact."""
        first, second, step = self.weights, after.weights, np.array(self.stride)
        if self._is_pooling:
            pairs = second[..., None, None] * first[0, 0]
        elif after._is_pooling:
            pairs = first[:, :, None, None] * second[0, 0, :, :, None, None]
        else:
            return None
        reach = (np.array(first.shape[2:]) - 1) * self.dilation
        # The zeros that pad the middle image must stand for nothing of the first.
        tiles = (
            (reach < step) & (step * self.shape[1:] >= self.before[1:]) & (max(self.padding) == 0)
        )
        if (np.array(after.padding) * ~tiles).any():
            return None
        gaps = step * after.dilation
        kernel = np.zeros(
            (*pairs.shape[:2], *((np.array(second.shape[2:]) - 1) * gaps + reach + 1))
        )
        for y, x in np.ndindex(second.shape[2:]):
            part = kernel[:, :, y * gaps[0] :: self.dilation[0], x * gaps[1] :: self.dilation[1]]
            part[:, :, : first.shape[2], : first.shape[3]] += pairs[:, :, y, x]
        stride, padding = (
            (step * after.stride).tolist(),
            (step * after.padding + self.padding).tolist(),
        )
        return LinearMap.conv(
            self.before, kernel, np.zeros(1), tuple(stride), tuple(padding), (1, 1)
        )

    @property
    def _is_pooling(self) -> bool:
        alike = bool((self.weights == self.weights[0]).all())
        return self.weights.shape[:2] == (self.before[0], 1) and alike

    def times(self, gains: Array) -> "LinearMap":
        """With each output multiplied by its gain."""
        gains = np.broadcast_to(gains, self.shape)
        rows, bias = gains.reshape(len(gains), -1), self.bias * gains
        if self.is_conv and (rows == rows[:, :1]).all():
            return replace(self, weights=self.weights * rows[:, :1, None, None], bias=bias)
        scaled = LinearMap.scaling(self.shape, gains).weights @ self.matrix
        return LinearMap(self.before, self.shape, scaled, bias)


def _biases(bias: Array, outputs: int) -> Array:
    if bias.size not in (1, outputs):
        raise InputError(f"its bias of {bias.shape} does not fit its {outputs} outputs.")
    return np.broadcast_to(bias.ravel(), outputs)

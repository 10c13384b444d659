"""The connections into a layer. Shapes and flattening follow torch: (channels, height, width)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer, integers
from lava_reject.errors import InputError
from lava_reject.network.matrices import conv_matrix, tap_places
from lava_reject.storage.schemas import stored

if TYPE_CHECKING:
    from scipy.sparse import spmatrix

Shape = tuple[int, ...]
Pair = int | tuple[int, int]
_MAX_INDEX = 2**31 - 1


def pair(value: Pair) -> tuple[int, int]:
    """A size as (height, width)."""
    return value if isinstance(value, tuple) else (value, value)


def _set_pair(synapse: object, name: str, low: int) -> None:
    """Check a size, and keep a square one as one number so that equal layers compare equal."""
    sizes = integers(name, getattr(synapse, name), low, 127, np.int64).ravel().tolist()
    if len(sizes) not in (1, 2):
        raise InputError(f"{name} must be one number or (height, width); got {sizes}.")
    object.__setattr__(synapse, name, sizes[0] if sizes[0] == sizes[-1] else tuple(sizes))


def _set_weights(synapse: Any, *axes: str) -> None:
    weights = integers("weights", synapse.weights, -256, 255, np.int16)
    if weights.ndim != len(axes) or not weights.size:
        raise InputError(f"weights must be shaped ({', '.join(axes)}); got {weights.shape}.")
    object.__setattr__(synapse, "weights", weights)


def _unusual(synapse: object, *names: str) -> str:
    """Those of its options that are not at their defaults, for a repr."""
    values = {name: getattr(synapse, name) for name in names}
    return "".join(f", {n}={v}" for n, v in values.items() if v != getattr(type(synapse), n))


def loihi_encoding(weights: Array, exponent: int) -> tuple[Array, int, int]:
    """The mantissas, exponent and bits with which Lava's Dense and Sparse give exactly these sums.

    At a chip's 8 bits Lava floors mixed-sign weights to even values, so odd ones are doubled and
    shifted back. Those too large for that need a ninth bit, which only the CPU models have.
    """
    check_integer("weight_exp", exponent, -15, 15)
    low, high = weights.min(), weights.max()
    if low == -256 and high <= 0:
        raise InputError("Weights that are all negative must be -255 or more; found -256.")
    if not (low < 0 < high and (weights & 1).any()):
        return weights, exponent, 8
    if low < -128 or high > 127:
        return weights, exponent, 9
    return weights * 2, exponent - 1, 8


def windows(kind: str, shape: Shape, span: Shape, stride: Pair, padding: Pair) -> Shape:
    """How many windows of `span` fit down and across an image."""
    if len(shape) != 3:
        raise InputError(f"{kind} needs input shaped (channels, height, width); got {shape}.")
    sizes = zip(shape[1:], span, pair(stride), pair(padding), strict=True)
    counts = tuple((size + 2 * pad - reach) // step + 1 for size, reach, step, pad in sizes)
    if min(counts) < 1:
        raise InputError(f"{kind}'s window of {span} does not fit its input of {shape}.")
    return counts


@stored("Dense")
@dataclass(frozen=True, eq=False)
class Dense:
    """output = (weights @ input) << weight_exp, with weights shaped (outputs, inputs).

    Args:
        weights: Whole numbers from -256 to 255. The input is flattened first.
        weight_exp: From -15 to 15. A negative one rounds the sum down.

    Example:
        >>> Dense(np.ones((10, 784)))
        Dense(784 -> 10)
    """

    weights: Array
    weight_exp: int = 0

    def __post_init__(self) -> None:
        _set_weights(self, "outputs", "inputs")
        loihi_encoding(self.weights, self.weight_exp)

    def __repr__(self) -> str:
        outputs, inputs = self.weights.shape
        return f"Dense({inputs} -> {outputs}{_unusual(self, 'weight_exp')})"

    def output_shape(self, shape: Shape) -> Shape:
        outputs, inputs = self.weights.shape
        if inputs != math.prod(shape):
            raise InputError(f"Dense weights take {inputs} inputs, but the input is {shape}.")
        return (outputs,)


@stored("Sparse")
@dataclass(frozen=True, eq=False)
class Sparse:
    """Like `Dense`, from a list of synapses: `weights[k]` joins `sources[k]` to `targets[k]`.

    Args:
        weights, sources, targets: Each shaped (synapses,). Sources and targets are flat indices.
        shape: That of the outputs.
        weight_exp: As for `Dense`.

    Example:
        >>> Sparse([5, -3], sources=[0, 7], targets=[1, 1], shape=(2,))
        Sparse(2 synapses -> (2,))
    """

    weights: Array
    sources: Array
    targets: Array
    shape: Shape
    weight_exp: int = 0

    def __post_init__(self) -> None:
        _set_weights(self, "synapses")
        loihi_encoding(self.weights, self.weight_exp)
        shape = tuple(integers("shape", self.shape, 1, _MAX_INDEX, np.int64).ravel().tolist())
        sources = integers("sources", self.sources, 0, _MAX_INDEX, np.int32)
        targets = integers("targets", self.targets, 0, math.prod(shape) - 1, np.int32)
        if not sources.shape == targets.shape == self.weights.shape:
            raise InputError("Sparse needs one source and one target for each weight.")
        if len(np.unique(sources.astype(np.int64) << 32 | targets)) < len(sources):
            raise InputError("Sparse lists the same source and target twice; add those weights.")
        for name, value in (("shape", shape), ("sources", sources), ("targets", targets)):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return (
            f"Sparse({len(self.weights):,} synapses -> {self.shape}{_unusual(self, 'weight_exp')})"
        )

    @classmethod
    def from_matrix(
        cls, matrix: "spmatrix", weight_exp: int = 0, shape: Shape | None = None
    ) -> "Sparse":
        """From a SciPy matrix shaped (outputs, inputs). `shape` is that of the outputs."""
        entries = matrix.tocsr().tocoo()
        return cls(entries.data, entries.col, entries.row, shape or entries.shape[:1], weight_exp)

    @classmethod
    def one_to_one(cls, shape: Shape, weight: int = 1, weight_exp: int = 0) -> "Sparse":
        """Each input to the neuron in its own place."""
        places = np.arange(math.prod(shape))
        return cls(np.full(len(places), weight), places, places, shape, weight_exp)

    def output_shape(self, shape: Shape) -> Shape:
        if not self.shape:
            raise InputError("Sparse needs the shape of its outputs.")
        if self.sources.max() >= math.prod(shape):
            raise InputError(f"Sparse reads input {self.sources.max()}, but the input is {shape}.")
        return self.shape


@stored("Conv")
@dataclass(frozen=True, eq=False)
class Conv:
    """torch's `conv2d`, with weights shaped (outputs, inputs / groups, height, width).

    Args:
        weights: Whole numbers from -256 to 255.
        stride, padding, dilation: One number, or (height, width).
        groups: How many groups the channels are split into.

    Example:
        >>> Conv(np.ones((8, 2, 3, 3)), padding=1).output_shape((2, 16, 16))
        (8, 16, 16)
    """

    weights: Array
    stride: Pair = 1
    padding: Pair = 0
    dilation: Pair = 1
    groups: int = 1

    def __post_init__(self) -> None:
        _set_weights(self, "outputs", "inputs", "height", "width")
        loihi_encoding(self.weights, 0)
        _set_pair(self, "stride", 1)
        _set_pair(self, "padding", 0)
        _set_pair(self, "dilation", 1)
        check_integer("groups", self.groups, 1)
        if len(self.weights) % self.groups:
            raise InputError(f"{self.groups} groups do not divide {len(self.weights)} channels.")

    def __repr__(self) -> str:
        outputs, inputs, height, width = self.weights.shape
        options = _unusual(self, "stride", "padding", "dilation", "groups")
        return f"Conv({inputs * self.groups} -> {outputs}, {height} x {width}{options})"

    def output_shape(self, shape: Shape) -> Shape:
        outputs, inputs, *kernel = self.weights.shape
        gaps = zip(kernel, pair(self.dilation), strict=True)
        span = tuple((size - 1) * gap + 1 for size, gap in gaps)
        sites = windows("Conv", shape, span, self.stride, self.padding)
        if inputs * self.groups != shape[0]:
            raise InputError(
                f"Conv takes {inputs * self.groups} channels, but the input is {shape}."
            )
        return (outputs, *sites)

    def as_sparse(self, shape: Shape) -> Sparse:
        """The same synapses, listed one by one for an input of `shape`."""
        output = self.output_shape(shape)
        sizes = map(pair, (self.stride, self.padding, self.dilation))
        matrix = conv_matrix(self.weights, shape, output, *sizes)
        return Sparse.from_matrix(matrix, shape=output)


@stored("Pool")
@dataclass(frozen=True, eq=False)
class Pool:
    """`weight` times the sum over each window of a channel. The stride defaults to the size.

    Into `Neuron(vth=0, fire_once=True)` it passes each window's first spike: max pooling.

    Args:
        size, stride: One number, or (height, width).
        weight: From 1 to 255.

    Example:
        >>> Pool(2).output_shape((8, 16, 16))
        (8, 8, 8)
    """

    size: Pair
    stride: Pair | None = None
    weight: int = 1

    def __post_init__(self) -> None:
        _set_pair(self, "size", 1)
        if self.stride is None:
            object.__setattr__(self, "stride", self.size)
        _set_pair(self, "stride", 1)
        check_integer("weight", self.weight, 1, 255)

    def output_shape(self, shape: Shape) -> Shape:
        sites = windows("Pool", shape, pair(self.size), self.stride or self.size, 0)
        return (shape[0], *sites)

    def as_sparse(self, shape: Shape) -> Sparse:
        """The same synapses, listed one by one for an input of `shape`."""
        down, across = pair(self.stride or self.size)
        inputs = np.arange(math.prod(shape)).reshape(shape)
        views = np.lib.stride_tricks.sliding_window_view(inputs[None], (1, 1, *pair(self.size)))
        sources = views[0, :, ::down, ::across].ravel()
        targets = np.arange(len(sources)) // math.prod(pair(self.size))
        return Sparse(
            np.full(len(sources), self.weight), sources, targets, self.output_shape(shape)
        )


Synapse = Dense | Sparse | Conv | Pool


def extremes(synapse: Synapse, shape: Shape) -> tuple[int, int]:
    """The most that a neuron can gain, and lose, when each of its inputs spikes once."""
    if isinstance(synapse, Pool):
        synapse = synapse.as_sparse(shape)
    exponent = 0 if isinstance(synapse, Conv) else synapse.weight_exp
    found = []
    for part in (synapse.weights.clip(min=0), -synapse.weights.clip(max=0)):
        if isinstance(synapse, Conv):
            down, across = (
                np.unique(_taps_inside(synapse, shape, axis), axis=0) for axis in (0, 1)
            )
            sums = down @ part.sum(axis=1) @ across.T
        elif isinstance(synapse, Dense):
            sums = part.sum(axis=1)
        else:
            sums = np.bincount(synapse.targets, part)
        found.append(int(np.ceil(sums.max() * 2.0**exponent)))
    return found[0], found[1]


def _taps_inside(conv: Conv, shape: Shape, axis: int) -> Array:
    """For each output along an axis, which taps read the image and not its padding."""
    sizes = (pair(size)[axis] for size in (conv.stride, conv.padding, conv.dilation))
    places = tap_places(conv.output_shape(shape)[axis + 1], conv.weights.shape[axis + 2], *sizes)
    return ((places >= 0) & (places < shape[axis + 1])).astype(np.int64)

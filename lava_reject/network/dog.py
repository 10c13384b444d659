"""The DCSNN's encoder: difference-of-Gaussian contrast, strongest first (Mozafari et al. 2019)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.errors import InputError
from lava_reject.network.pixels import as_bytes, white_of
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Shape
from lava_reject.runtime.jit import inner, kernel
from lava_reject.storage.schemas import stored


@stored("DogEncoder")
@dataclass(frozen=True)
class DogEncoder:
    """Turns a grey image of 0-255 into at most one spike per pixel and channel.

    The n values that remain, largest first, fill the steps with n // steps spikes each.

    Args:
        filters: Each difference of Gaussians (size, sigma 1, sigma 2) gives an on-centre and an
            off-centre channel.
        floor: Responses under this are dropped.
        radius: The rest are divided by their channel's mean within so many pixels.

    Example:
        >>> DogEncoder().image_shape((6, 28, 28))
        (28, 28)
    """

    filters: tuple[tuple[int, float, float], ...] = (
        (3, 3 / 9, 6 / 9),
        (7, 7 / 9, 14 / 9),
        (13, 13 / 9, 26 / 9),
    )
    floor: float = 50.0
    radius: int = 8

    def __post_init__(self) -> None:
        check_integer("radius", self.radius, 0, 1024)
        for size, first, second in self.filters:
            check_integer("A filter's size", size, 3, 255)
            if size % 2 == 0 or first == second or min(first, second) <= 0:
                raise InputError(
                    "A filter needs an odd size and two different positive sigmas; "
                    f"got {(size, first, second)}."
                )
        if not self.floor > 0:
            raise InputError(f"floor must be positive; got {self.floor}.")

    def image_shape(self, input_shape: Shape) -> Shape:
        """The shape of the images that give a network its input."""
        if len(input_shape) != 3 or input_shape[0] != 2 * len(self.filters):
            raise InputError(
                f"The encoder gives ({2 * len(self.filters)}, height, width), "
                f"but the network takes {input_shape}."
            )
        return input_shape[1:]

    def check(self, images: Array, white: float | None = None) -> Array:
        """Refuse pixels on another scale than 0 to 255, unless `white` says which."""
        if white:
            return as_bytes(images, white)
        remedy = "Undo any normalisation, or pass --pixel-max with the value of white."
        if white_of(images, "from 0 to 255", remedy) == 1 and images.any():
            raise InputError(
                "No pixel is above 1, but the encoder takes 0 to 255: multiply by 255, or pass "
                "--pixel-max 1."
            )
        return images

    def encode(self, images: Array, steps: int) -> Spikes:
        """Encode images shaped (samples, height, width)."""
        pixels = np.ascontiguousarray(images, np.float32)
        starts, lines = _encode(pixels, *self._kernels, float(self.floor), self.radius, steps)
        return Spikes.plain(starts, lines)

    @cached_property
    def _kernels(self) -> tuple[Array, Array]:
        """The on-centre kernels, padded to one size, and the factors that give their twins."""
        widest = max(size for size, _, _ in self.filters)
        kernels, twins = [], []
        for size, *sigmas in self.filters:
            offsets = np.arange(size) - size // 2
            squares = offsets[:, None] ** 2 + offsets**2
            first, second = (np.exp(-squares / (2 * s**2)) / s**2 for s in sigmas)
            centred = first - second - (first - second).mean()
            kernels.append(np.pad(centred / centred.max(), (widest - size) // 2))
            twins.append(centred.max() / centred.min())
        return np.array(kernels, np.float32), np.array(twins, np.float32)


@kernel
def _encode(
    images: Array, kernels: Array, twins: Array, floor: float, radius: int, steps: int
) -> tuple[Array, Array]:
    samples, height, width = images.shape
    margin = kernels.shape[1] // 2
    pitch = width + 2 * margin
    size = 2 * len(kernels) * height * width
    canvas = np.zeros((height + 2 * margin + 1) * pitch, np.float32)
    response = np.empty(height * pitch, np.float32)
    sums = np.zeros((height + 1, width + 1), np.float64)
    strengths = np.empty(size + 1, np.float32)
    found = np.empty(size + 1, np.int32)
    keys = np.empty((2, size), np.int64)
    counts = np.empty(257, np.int64)
    starts = np.empty((samples, steps + 1), np.int64)
    lines = np.empty(samples * size, np.int32)
    end = 0
    for sample in range(samples):
        for y in range(height):
            for x in range(width):
                canvas[(y + margin) * pitch + x + margin] = images[sample, y, x]
        count = 0
        for channel in range(2 * len(kernels)):
            if channel % 2 == 0:
                _correlate(canvas, pitch, kernels[channel // 2], response)
            gain = twins[channel // 2] if channel % 2 else np.float32(1)
            first = count
            count = _keep(response, pitch, gain, floor, sums, strengths, found, count)
            _normalise(sums, radius, strengths[first:count], found[first:count], channel)
        _largest_first(strengths.view(np.int32), found, count, keys, counts)
        each = count // steps
        for event in range(each * steps):
            lines[end + event] = keys[0, event] & 0xFFFFFFFF
        for step in range(steps + 1):
            starts[sample, step] = end + step * each
        end += each * steps
    return starts, lines[:end]


@inner
def _correlate(canvas: Array, pitch: int, weights: Array, response: Array) -> None:
    """Filter the padded image as one long row, which vectorises well."""
    response[:] = 0
    for y in range(len(weights)):
        for x in range(len(weights)):
            weight = weights[y, x]
            if weight != 0:
                shifted = canvas[y * pitch + x :]
                for pixel in range(len(response)):
                    response[pixel] += weight * shifted[pixel]


@inner
def _keep(
    response: Array,
    pitch: int,
    gain: np.float32,
    floor: float,
    sums: Array,
    strengths: Array,
    found: Array,
    count: int,
) -> int:
    """List the responses that reach the floor, and fill their summed-area table."""
    for y in range(sums.shape[0] - 1):
        row = response[y * pitch :]
        total = 0.0
        for x in range(sums.shape[1] - 1):
            value = gain * row[x]
            kept = value >= floor
            strengths[np.uint64(count)] = value
            found[np.uint64(count)] = y << 16 | x
            count += kept
            total += value * kept
            sums[y + 1, x + 1] = sums[y, x + 1] + total
    return count


@inner
def _normalise(sums: Array, radius: int, strengths: Array, found: Array, channel: int) -> None:
    """Divide each response by its window's sum, and turn its position into an input line."""
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    for event in range(len(found)):
        y, x = found[event] >> 16, found[event] & 0xFFFF
        top, bottom = max(y - radius, 0), min(y + radius + 1, height)
        left, right = max(x - radius, 0), min(x + radius + 1, width)
        around = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        strengths[event] /= around
        found[event] = (channel * height + y) * width + x


@inner
def _largest_first(patterns: Array, found: Array, count: int, keys: Array, counts: Array) -> None:
    """Radix-sort the lines into `keys[0]`. Positive floats order as their bit patterns do."""
    source, target = keys[0], keys[1]
    for event in range(count):
        source[event] = (0x7FFFFFFF - patterns[event]) << 32 | found[event]
    for shift in range(32, 64, 8):
        counts[:] = 0
        for event in range(count):
            counts[(source[event] >> shift & 255) + 1] += 1
        for digit in range(256):
            counts[digit + 1] += counts[digit]
        for event in range(count):
            digit = source[event] >> shift & 255
            target[np.uint64(counts[digit])] = source[event]
            counts[digit] += 1
        source, target = target, source

"""The usual ways to turn an image into input: rate, latency and direct coding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, check_each, check_integer, numbers
from lava_reject.network.pixels import LARGEST_NORMALISED, as_bytes, white_of
from lava_reject.network.spikes import Spikes
from lava_reject.network.synapses import Shape
from lava_reject.runtime.jit import inner, kernel
from lava_reject.runtime.simd import LANES, append, bits, load
from lava_reject.storage.schemas import stored

_DRAW = 2**23 - 1  # Random numbers run from 0 to this.


class _PixelEncoder:
    """One input line for each pixel."""

    def image_shape(self, input_shape: Shape) -> Shape:
        """The shape of the images that give a network its input."""
        return input_shape

    def check(self, images: Array, white: float | None = None) -> Array:
        """Return the pixels as bytes, from a scale of 0 to `white`: by default, 255 or 1."""
        remedy = "Pass --pixel-max with the value of white, or --encoder direct for real values."
        return as_bytes(images, white or white_of(images, "from 0 to 1, or 0 to 255", remedy))


@stored("RateEncoder")
@dataclass(frozen=True)
class RateEncoder(_PixelEncoder):
    """In each step a pixel spikes with probability pixel / 255.

    The draws depend on `seed` and the image alone, so not on its place in a data set.

    Args:
        seed: Of the random draws. It is no part of a network's fingerprint.

    Example:
        >>> RateEncoder().encode(np.array([[0, 255]], np.uint8), steps=3).frames(0, 2).tolist()
        [[0, 1], [0, 1], [0, 1]]
    """

    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0, 2**32 - 1)

    def encode(self, images: Array, steps: int) -> Spikes:
        pixels = np.ascontiguousarray(images).reshape(len(images), -1)
        return Spikes.plain(*_rate(pixels, steps, self.seed, np.count_nonzero(pixels)))


@stored("LatencyEncoder")
@dataclass(frozen=True)
class LatencyEncoder(_PixelEncoder):
    """A pixel spikes once, at step (255 - pixel) * steps // 255. A black one never does.

    Example:
        >>> LatencyEncoder().encode(np.array([[100, 255]], np.uint8), steps=2).frames(0, 2).tolist()
        [[0, 1], [1, 0]]
    """

    def encode(self, images: Array, steps: int) -> Spikes:
        pixels = np.ascontiguousarray(images).reshape(len(images), -1)
        return Spikes.plain(*_latency(pixels, steps, np.count_nonzero(pixels)))


@stored("DirectEncoder")
@dataclass(frozen=True)
class DirectEncoder(_PixelEncoder):
    """Each value x goes in at every step, as the graded input `gain` x, rounded.

    Pixels of 0 to 255 stand for 0 to 1, or for -1 to 1 if `signed`. Other values, such as
    normalised ones, are x itself.

    Args:
        gain: The graded input that an x of 1 becomes. The network must be `graded`.
        signed: Whether black stands for -1.

    Example:
        >>> DirectEncoder(gain=16).encode(np.array([[0.5, -1]]), steps=1).frames(0, 2).tolist()
        [[8, -16]]
    """

    gain: int = 255
    signed: bool = False

    def __post_init__(self) -> None:
        check_integer("gain", self.gain, 1, 2**14)

    def check(self, images: Array, white: float | None = None) -> Array:
        """Return bytes, or values of x. `white` is the value that stands for an x of 1."""
        values = numbers("Pixels", images)
        if values.dtype == np.uint8 and (white == 255 if white else values.max() > 1):
            return values
        if white:
            return self.check_values(values * ((1 + self.signed) / white) - self.signed)
        top = values.max() if values.min() >= 0 else 0
        if 1 < top <= 255 and (top > LARGEST_NORMALISED or not (values % 1).any()):
            return np.rint(values).astype(np.uint8)
        return self.check_values(values)

    def check_values(self, values: Array) -> Array:
        """Return values of x that fit in a graded input."""
        most = (2**15 - 1) // self.gain
        values = numbers("Inputs", values).astype(np.float32, copy=False)
        check_each("Inputs", values, np.abs(values) <= most, f"within ±{most}")
        return values

    def encode(self, images: Array, steps: int) -> Spikes:
        values = images
        if images.dtype == np.uint8:
            values = images * np.float32((1 + self.signed) / 255) - np.float32(self.signed)
        once = self.encode_frames(values[:, None])
        return Spikes(*_repeat(once.starts, once.lines, once.values, steps))

    def encode_frames(self, frames: Array) -> Spikes:
        """Encode values of x that have a time axis of their own."""
        frames = self.check_values(frames)
        return Spikes.from_frames(np.rint(frames * np.float32(self.gain)).astype(np.int16))


@inner
def _scramble(x: Any) -> Any:
    """Wellons's lowbias32 hash, on a vector or on the low 32 bits of an integer."""
    x = (x ^ ((x >> 16) & 0xFFFF)) * 0x7FEB352D
    x = (x ^ ((x >> 15) & 0x1FFFF)) * 0x846CA68B
    return x ^ ((x >> 16) & 0xFFFF)


@kernel
def _rate(pixels: Array, steps: int, seed: int, lit: int) -> tuple[Array, Array]:
    samples, size = pixels.shape
    starts = np.empty((samples, steps + 1), np.int64)
    lines = np.empty(lit * steps + LANES, np.int32)
    places, bars, keys = np.zeros((3, size + LANES), np.int32)
    end = 0
    for sample in range(samples):
        count, key = 0, _scramble(seed)
        for line in range(size):
            places[np.uint64(count)] = line
            count += pixels[sample, line] != 0
        for number in range(count):
            place = np.uint32(places[number])
            pixel = np.int64(pixels[sample, place])
            key += _scramble(place * 256 + pixel)
            bars[number] = (pixel * (_DRAW + 1) + 127) // 255
        bars[count : count + LANES] = 0
        for number in range(count):
            keys[number] = _scramble(_scramble(key) + places[number])
        for step in range(steps):
            starts[sample, step] = end
            for first in range(0, count, LANES):
                draws = _scramble(load(keys, first) + step * 0x9E3779B9) & _DRAW
                end = append(lines, end, load(places, first), bits(draws < load(bars, first)))
        starts[sample, steps] = end
    return starts, lines[:end]


@kernel
def _latency(pixels: Array, steps: int, lit: int) -> tuple[Array, Array]:
    starts, lines = np.zeros((len(pixels), steps + 1), np.int64), np.empty(lit, np.int32)
    when, end = (255 - np.arange(256)) * steps // 255, 0
    for sample, image in enumerate(pixels):
        own = starts[sample]
        for pixel in image:
            if pixel:
                own[when[pixel] + 1] += 1
        own[:] = end + own.cumsum()
        places, end = own.copy(), own[-1]
        for line, pixel in enumerate(image):
            if pixel:
                lines[places[when[pixel]]] = line
                places[when[pixel]] += 1
    return starts, lines


@kernel
def _repeat(once: Array, lines: Array, values: Array, steps: int) -> tuple[Array, Array, Array]:
    starts = np.empty((len(once), steps + 1), np.int64)
    all_lines, all_values = np.empty((2, len(lines) * steps), np.int32)
    end = 0
    for sample in range(len(once)):
        for step in range(steps):
            starts[sample, step] = end
            for event in range(once[sample, 0], once[sample, 1]):
                all_lines[end], all_values[end] = lines[event], values[event]
                end += 1
        starts[sample, steps] = end
    return starts, all_lines, all_values

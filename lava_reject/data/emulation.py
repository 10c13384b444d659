"""Emulated event-camera frames of moving images. No camera is involved.

As in the recording of CIFAR10-DVS, the image travels round a diamond, again and again. A pixel
gives an event each time its log brightness has moved by its contrast threshold.
"""

from dataclasses import replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset, row_ids
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.runtime.jit import kernel

SIZE, STEPS = 42, 100
_LOOPS = 6
_REACH = 1.5  # From the diamond's centre to a corner, in pixels of the frame.
_CONTRAST, _MISMATCH = 0.2, 0.1  # The mean threshold, and its relative spread over the pixels.
_DARK = 40.0  # The screen's black, on the scale of 0 to 255.
_NOISE = 0.002  # Background events for each pixel, polarity and step.
_MARGIN = 3


def emulate_events(images: Dataset, seed: int = 0) -> Dataset:
    """Frames of (100, 2, 42, 42) event counts, from grey or RGB images shaped (samples, C, H, W).

    The random draws depend on `seed` and the image alone.
    """
    from PIL import Image

    ids = row_ids(images.inputs)

    def make(row: int) -> Array:
        picture = Image.fromarray(np.moveaxis(images.inputs[row], 0, -1).squeeze()).convert("L")
        screen = np.asarray(picture.resize((SIZE, SIZE), Image.Resampling.BICUBIC), np.float32)
        random = np.random.default_rng([seed, ids[row]])
        thresholds = _CONTRAST * np.exp(random.normal(0, _MISMATCH, (SIZE, SIZE)))
        turn = (random.random() + np.arange(STEPS + 1) * _LOOPS / STEPS)[:, None] + [0, 0.25]
        path = _MARGIN + _REACH * (4 * np.abs(turn % 1 - 0.5) - 1)
        brightness = np.pad(np.log(screen + _DARK), _MARGIN, mode="edge")
        frames = _watch(brightness, path.astype(np.float32), thresholds.astype(np.float32))
        frames.ravel()[random.integers(frames.size, size=random.poisson(_NOISE * frames.size))] += 1
        return frames

    frames = LazyFrames(make, np.arange(len(images)), (STEPS, 2, SIZE, SIZE))
    return replace(images, inputs=frames, file_names=None)  # type: ignore[arg-type]


@kernel
def _watch(brightness: Array, path: Array, thresholds: Array) -> Array:
    """The OFF and ON events of pixels that look at `brightness` from each offset of `path`."""
    size = len(thresholds)
    frames = np.zeros((len(path) - 1, 2, size, size), np.uint8)
    remembered, seen = np.zeros((size, size), np.float32), np.zeros(size, np.float32)
    for step in range(len(path)):
        top, left = int(path[step, 0]), int(path[step, 1])
        down, across = path[step, 0] - np.float32(top), path[step, 1] - np.float32(left)
        for y in range(size):
            upper, lower = brightness[top + y, left:], brightness[top + y + 1, left:]
            for x in range(size):
                above = upper[x] + across * (upper[x + 1] - upper[x])
                below = lower[x] + across * (lower[x + 1] - lower[x])
                seen[x] = above + down * (below - above)
            if step == 0:
                remembered[y] = seen
                continue
            for x in range(size):
                events = np.int32((seen[x] - remembered[y, x]) / thresholds[y, x])
                remembered[y, x] += np.float32(events) * thresholds[y, x]
                frames[step - 1, 0, y, x], frames[step - 1, 1, y, x] = (
                    max(-events, 0),
                    max(events, 0),
                )
    return frames

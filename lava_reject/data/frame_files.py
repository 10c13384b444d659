"""SpikingJelly's frames: an `.npz` for each sample, of counts shaped (steps, 2, height, width)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, integers
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError
from lava_reject.storage.files import open_npz, reading


def holds_frames(path: Path) -> bool:
    """Whether it is an `.npz` with an array named `frames`."""
    if path.suffix.lower() != ".npz":
        return False
    with reading(path, "an .npz"), open_npz(path) as entries:
        return "frames" in entries


def open_frames(paths: Sequence[Path], swap_xy: bool | None) -> Any:
    """Counts shaped (samples, steps, 2, height, width), each read when it is needed."""
    shape = _read(paths[0], swap_xy).shape

    def make(row: int) -> Array:
        if (frames := _read(paths[row], swap_xy)).shape != shape:
            raise InputError(
                f"{paths[row]} has frames shaped {frames.shape}, and {paths[0]} {shape}. "
                "Name the folder of events instead, with --dt for frames of a fixed length."
            )
        return frames

    return LazyFrames(make, np.arange(len(paths)), shape)


def _read(path: Path, swap_xy: bool | None) -> Array:
    with reading(path, "an .npz of frames"), open_npz(path) as entries:
        if "frames" not in entries:
            raise InputError(f"it has no array named 'frames', only {list(entries)}.")
        frames = integers("frames", entries["frames"], 0, 2**15 - 1, np.int16)
        if frames.ndim < 2:
            raise InputError(f"frames must be shaped (steps, ...); got {frames.shape}.")
        return frames.swapaxes(-1, -2) if swap_xy and frames.ndim > 2 else frames

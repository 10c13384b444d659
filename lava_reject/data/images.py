"""Image files. Pillow turns them upright, and converts their modes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError, RunError
from lava_reject.storage.files import parsing, reading

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".gif", ".webp", ".avif", ".bmp"),
    *(".tif", ".tiff", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"),
)


def open_images(paths: Sequence[Path], background: str | None) -> Any:
    """RGB bytes shaped (samples, 3, height, width), each read when it is needed.

    `background` is the colour behind transparent pixels.
    """
    shape = _read(paths[0], background).shape

    def make(row: int) -> Array:
        if (pixels := _read(paths[row], background)).shape != shape:
            raise InputError(
                f"{paths[row]}: its size is {pixels.shape[:0:-1]}, unlike that of {paths[0]}."
            )
        return pixels

    return LazyFrames(make, np.arange(len(paths)), shape)


def from_image_files(data: object) -> bool:
    """Whether it is a data set whose second axis is known to be colour, and not time."""
    if not isinstance(data, Dataset) or data.file_names is None or data.inputs.ndim != 4:
        return False
    return data.inputs.shape[1] in (1, 3) and str(data.file_names[0]).lower().endswith(SUFFIXES)


def converted(images: Array, colour: bool) -> Any:
    """Bytes shaped (samples, channels, height, width), as RGB or as grey when they are read."""
    from PIL import Image

    def make(row: int) -> Array:
        image = Image.fromarray(images[row][0] if colour else np.moveaxis(images[row], 0, -1))
        return _channels_first(image.convert("RGB" if colour else "L"))

    shape = (3 if colour else 1, *images.shape[2:])
    return images if images.shape[1:] == shape else LazyFrames(make, np.arange(len(images)), shape)


def in_memory(data: Dataset) -> Dataset:
    """The data with any image files read: in one channel, if no pixel has a colour."""
    if not (from_image_files(data) and isinstance(data.inputs, LazyFrames)):
        return data
    pixels = data.inputs.held()
    grey = all((image == image[0]).all() for image in pixels)
    return replace(data, inputs=pixels[:, :1].copy() if grey else pixels)


def _read(path: Path, background: str | None) -> Array:
    from PIL import Image, ImageOps

    with reading(path, "an image"):
        try:
            with parsing(), Image.open(path) as image:
                animated, upright = (
                    getattr(image, "is_animated", False),
                    ImageOps.exif_transpose(image),
                )
            if image.mode.startswith(("I", "F")):
                raise InputError("it has more than 8 bits a pixel.")
            # A camera's JPEG may carry previews, which Pillow counts as frames.
            if animated and image.format != "MPO":
                raise InputError("it holds several frames. Save each as a file of its own.")
            return _channels_first(_opaque(upright, background))
        except MemoryError:
            raise RunError(f"Memory ran out while reading {path}. Take fewer --rows.") from None


def _opaque(image: Any, background: str | None) -> Any:
    """In RGB. With no `background`, transparent pixels must be black already."""
    from PIL import Image

    if "A" not in image.getbands() and "transparency" not in image.info:
        return image.convert("RGB")
    image = image.convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", image.size, background or "black"), image)
    shown, stored = shown.convert("RGB"), image.convert("RGB")
    blank = shown.getbbox() is None and len(set(image.getchannel("A").getextrema())) > 1
    if background is None and (blank or shown != stored):
        raise InputError(
            "it has transparent pixels. Say what the network should see behind them, with "
            "--background black or --background white."
        )
    return shown


def _channels_first(image: Any) -> Array:
    return np.moveaxis(np.atleast_3d(np.asarray(image)), -1, 0)

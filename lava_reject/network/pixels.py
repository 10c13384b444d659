"""The scale of pixels: which value stands for white."""

import numpy as np

from lava_reject.arguments.arrays import Array, check_each, numbers
from lava_reject.errors import InputError

LARGEST_NORMALISED = 32  # Fractions that reach past this are pixels of 0 to 255.
_NEARLY_ONE = 1.001  # Resampling leaves white a little above 1.


def white_of(images: Array, scales: str, remedy: str) -> int:
    """1 or 255. Other values are refused, with the encoder's `scales` and the `remedy`."""
    top = numbers("Pixels", images).max()
    if images.dtype != np.uint8:
        try:
            check_each("Pixels", images, (images >= 0) & (images <= 255), scales)
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
    if _NEARLY_ONE < top <= LARGEST_NORMALISED and (images % 1).any():
        raise InputError(
            f"The inputs are fractions up to {top:g}, so they are not pixels from 0 to 1, and as "
            f"pixels from 0 to 255 they would be nearly black. {remedy}"
        )
    return 1 if top <= _NEARLY_ONE else 255


def as_bytes(images: Array, white: float) -> Array:
    """Pixels from 0 to 255, of those from 0 to `white`."""
    if images.dtype == np.uint8 and white == 255:
        return images
    fine = (numbers("Pixels", images) >= 0) & (images <= white * _NEARLY_ONE)
    check_each("Pixels", images, fine, f"from 0 to the --pixel-max of {white:g}")
    return np.rint(images * (255.0 / white)).astype(np.uint8)

"""A data set's rows, as the inputs that a network takes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.dataset import Dataset, Rows
from lava_reject.data.images import converted, from_image_files
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.errors import InputError
from lava_reject.network import Network
from lava_reject.network.pixels import LARGEST_NORMALISED

_GLANCE = 16


def own_steps(network: Network, inputs: Array) -> int | None:
    """The length of the inputs' time axis, if they have one. An RGB image's channels are none."""
    steps = network.steps_in(inputs.shape[1:])
    if steps == 3 and inputs.ndim == 4 and np.asarray(inputs[:_GLANCE]).max() > LARGEST_NORMALISED:
        raise InputError(
            f"Inputs shaped {inputs.shape} look like RGB images, and the network takes one "
            "channel. Convert them to grey, or pass --steps 3 if that axis is time."
        )
    return steps


def prepared_rows(network: Network, data: Dataset, rows: Rows, white: float | None) -> Array:
    """What `Network.prepare` makes of some `rows`. Of image files, only those are read.

    The scale of pixels is judged on all rows, so that `rows` cannot change it.
    """
    if not from_image_files(data):
        return replace(data, inputs=network.prepare(data.inputs, white)).take(rows).inputs
    images = data.take(rows).inputs
    if network.encoder and (isinstance(images, LazyFrames) or images.dtype == np.uint8):
        size = math.prod(network.encoder.image_shape(network.input_shape))
        images = converted(images, colour=size == 3 * math.prod(images.shape[2:]))
    network.prepare(np.zeros((1, *images.shape[1:]), np.uint8))  # A wrong size stops it here.
    images = images.held() if isinstance(images, LazyFrames) else images
    if white is None and images.max() <= 1:
        white = 255 if any(data.inputs[row].max() > 1 for row in range(len(data))) else None
    return network.prepare(images, white)


def prepared_call(network: Network, inputs: Any, white: float | None) -> Array:
    """What `Network.prepare` makes of a few samples. Bytes run to 255, however dark these are."""
    inputs = inputs if isinstance(inputs, LazyFrames) else np.asarray(inputs)
    if not inputs.ndim or not len(inputs):
        raise InputError(f"inputs must be shaped (samples, ...); got {inputs.shape}.")
    in_bytes = isinstance(inputs, np.ndarray) and inputs.dtype == np.uint8
    return network.prepare(inputs, white or (255 if in_bytes else None))

"""Fitting a sensor to a network's input, where files do not state the sensor's size."""

import math

from lava_reject.data.events import Size
from lava_reject.errors import InputError

_REMEDY = "Give the sensor's size with --sensor WIDTHxHEIGHT."


def sensor_for(extent: Size, frame: Size) -> Size:
    """The sensor of events that span `extent`, for a `frame`. Both are (height, width).

    It is larger than the frame only if the events reach the last block along both axes, and the
    blocks are square or fit exactly. Anything else could come from sensors of several sizes.
    """
    axes = list(zip(extent, frame, strict=True))
    if all(whole <= part for whole, part in axes):
        return frame
    blocks, sensor, reach = [], [], True
    for whole, part in axes:
        blocks.append(block := max(round(whole / part), 1))
        sensor.append(max(whole, block * part))
        reach &= abs(whole - block * part) < min(block, part / 4)
    exact = all(whole % part == 0 for whole, part in axes)
    if exact or (reach and (blocks[0] == blocks[1] or extent[0] == 1)):
        return sensor[0], sensor[1]
    raise InputError(
        f"The events span {extent[1]} x {extent[0]} pixels, which does not show how to sum them "
        f"in blocks to the network's {frame[1]} x {frame[0]}. {_REMEDY}"
    )


def flat_frame(size: int, sensor: Size) -> tuple[int, int, int]:
    """A flat input as (polarity, y, x), at the finest blocks that give its `size`."""
    height, width = sensor
    for block in range(1, (min(sensor) if height > 1 else width) + 1):
        frame = max(height // block, 1), width // block
        for channels in (2, 1):
            if channels * math.prod(frame) == size:
                return channels, *frame
    raise InputError(f"A sensor of {width} x {height} cannot give {size:,} inputs. {_REMEDY}")


def flat_frame_for(size: int, extent: Size, polarities: int) -> tuple[int, int, int]:
    """The same for events that span `extent`: a square camera, or a row of audio channels."""
    if extent[0] == 1:
        channels = 2 if polarities > 1 and size % 2 == 0 and 2 * extent[1] <= size else 1
        if channels == 1 and polarities > 1:
            raise InputError(f"{size:,} inputs could take one polarity or two. {_REMEDY}")
        return channels, 1, size // channels
    side = math.isqrt(size // 2)
    fits = 2 * side**2 == size and (max(extent) <= side or round(extent[1] / extent[0], 1) == 1)
    return (2, side, side) if fits else flat_frame(size, extent)

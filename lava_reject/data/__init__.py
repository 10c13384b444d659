"""Data sets."""

from lava_reject.data.dataset import Dataset, row_ids
from lava_reject.data.events import Events, to_frames
from lava_reject.data.recordings import Recordings
from lava_reject.data.sources import Data, load_data, load_images

__all__ = [
    "Data",
    "Dataset",
    "Events",
    "Recordings",
    "load_data",
    "load_images",
    "row_ids",
    "to_frames",
]

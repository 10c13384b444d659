"""Data sets."""

from lava_reject.data.dataset import Dataset, row_ids
from lava_reject.data.sources import load_data

__all__ = ["Dataset", "load_data", "row_ids"]

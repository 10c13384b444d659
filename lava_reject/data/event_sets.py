"""Whole data sets of events in one object or file: tonic's."""

from dataclasses import replace
from typing import Any

from lava_reject.data.dataset import Dataset
from lava_reject.data.recordings import Recordings


def is_event_set(source: Any) -> bool:
    """Whether `read_event_set` reads it."""
    return hasattr(source, "sensor_size")


def read_event_set(source: Any, split: str | None) -> Dataset | Recordings:
    """A tonic data set."""
    training = getattr(source, "train", None) is True
    return replace(Recordings.of_tonic(source), training_split=training)

"""A backend with the data that it is to run."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Backend, Shift
from lava_reject.data import Dataset
from lava_reject.data.copies import MOVES
from lava_reject.data.setup import Setup
from lava_reject.logs import TraceSpec
from lava_reject.storage import archive


@dataclass(frozen=True, eq=False)
class Job:
    """A backend and data that have been checked against each other."""

    backend: Backend
    data: Dataset
    inputs: Array  # The data's, as the backend takes them.
    shift: Shift | None  # For each sample's copies, if they run too.
    reading: Setup
    training_ids: Array | None  # The sorted hashes of the training inputs, if known.

    @cached_property
    def spec(self) -> TraceSpec:
        spec = self.backend.spec
        setup = replace(self.reading, shift=self.shift.pixels if self.shift else None).over(
            spec.setup
        )
        copies = len(MOVES) if self.shift else 0
        return replace(spec, copies=copies, setup=setup, class_names=self.data.class_names)

    @property
    def columns(self) -> dict[str, Array]:
        """What a log keeps of each row, beside its traces and hashes.

        A training split is marked unless the network knows which inputs trained it.
        """
        data = self.data
        known = {"labels": data.labels, "groups": data.groups, "file_names": data.file_names}
        if data.training_split and self.training_ids is None:
            known["training_split"] = np.ones(len(data), np.bool_)
        return {name: column for name, column in known.items() if column is not None}

    def digest(self) -> str:
        """A hash that a recording must share with the earlier try that it resumes."""
        data, spec = self.data, replace(self.spec, class_names=None)
        files = None if data.file_names is None else data.file_names.tolist()
        parts = spec, self.backend.name, data.first_row, len(data), data.labels, data.groups, files
        return archive.digest((*parts, True) if "training_split" in self.columns else parts)

    def trained_on(self, ids: Array) -> Array:
        """Which of the inputs with these hashes the network was trained on."""
        known = self.training_ids
        if known is None or not len(known):
            return np.zeros(len(ids), np.bool_)
        return known[known.searchsorted(ids) % len(known)] == ids

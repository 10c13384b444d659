"""Where a network runs, and what `record` and `run` both do before it starts."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arrays import Array, class_labels
from lava_reject.data import Dataset, load_data, row_ids
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.files import PathLike
from lava_reject.network import Network, load_network

TARGETS = ("fast", "lava-cpu", "loihi2-sim")


@dataclass(frozen=True, eq=False)
class Job:
    """A network and data that have been checked against each other."""

    simulator: Simulator
    data: Dataset
    inputs: Array

    @classmethod
    def of(
        cls,
        network: Network | PathLike,
        data: Dataset | PathLike,
        target: str,
        rows: slice | str | None,
        download: bool,
    ) -> "Job":
        if target not in TARGETS:
            raise InputError(f"The target must be one of {', '.join(TARGETS)}; got {target!r}.")
        simulator = Simulator(load_network(network))
        data = load_data(data, download=download)
        if data.labels is not None:
            class_labels(data.labels, len(data), simulator.spec.classes)
        data = data.take(rows)
        job = cls(simulator, data, simulator.network.prepare(data.inputs))
        simulator.run(job.inputs[:1])  # Loading the kernels is start-up, and is not timed.
        return job

    def identify(self, rows: slice) -> tuple[Array, Array]:
        """The hashes of some inputs, and which of them the network was trained on."""
        ids, known = row_ids(self.inputs[rows]), self.simulator.network.training_ids
        if known is None or not len(known):
            return ids, np.zeros(len(ids), np.bool_)
        return ids, known[known.searchsorted(ids) % len(known)] == ids

"""What `record`, `run` and `check` do before a network starts."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, class_labels
from lava_reject.backends.framing import framed
from lava_reject.data import Data, Dataset, Recordings, load_data, row_ids
from lava_reject.data.copies import MOVES, image_plane, with_copies
from lava_reject.data.setup import Setup
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.importers.imported import DEFAULT_DT, Imported
from lava_reject.importers.sources import open_network
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.copies import folded
from lava_reject.network import Network
from lava_reject.storage.files import PathLike

_GLANCE = 16


@dataclass(frozen=True, eq=False)
class Job:
    """A network and data that have been checked against each other."""

    simulator: Simulator
    data: Dataset
    inputs: Array
    source: Imported
    shift: int = 0  # By how much each sample's copies are moved, if they run too.
    reading: Setup = Setup()  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(
        cls,
        network: Network | PathLike,
        data: Data,
        rows: slice | str | None,
        download: bool,
        setup: Setup,
        like: TraceSpec | None = None,
    ) -> "Job":
        """Choices that `setup` leaves open follow the traces `like`, the network, then the data."""
        reading = setup.over(like.setup if like else None).reading
        loaded = load_data(data, download=download)
        if isinstance(loaded, Recordings):
            loaded = loaded.read_as(reading)
        source = _fitted(network, loaded, setup, like)
        opened = source.network
        if isinstance(loaded, Recordings):
            opened, loaded = framed(opened, network, loaded)
        simulator = Simulator(opened)
        _check_classes(loaded, simulator.spec.classes)
        # The scale of pixels is judged on all rows, so that `rows` cannot change it.
        whole = replace(loaded, inputs=opened.prepare(loaded.inputs))
        inputs = whole.take(rows).inputs
        job = cls(simulator, loaded.take(rows), inputs, source, setup.shift or 0, reading)
        job.simulate(job.inputs[:1])  # Loading the kernels is start-up, and is not timed.
        if not opened.graded and (opened.encode(job.inputs[:_GLANCE]).values > 1).any():
            warnings.warn(
                "The inputs hold counts above 1, and this network takes each as one spike, as "
                "Lava does. If it was trained on counts, pass --encoder direct.",
                stacklevel=1,
            )
        return job

    @cached_property
    def spec(self) -> TraceSpec:
        spec = self.simulator.spec
        setup = replace(self.reading, shift=self.shift or None).over(spec.setup)
        return replace(spec, copies=len(MOVES) if self.shift else 0, setup=setup)

    def presented(self, inputs: Array) -> Array:
        """What the network sees of prepared inputs: each sample, and then any copies."""
        if not self.shift:
            return inputs
        plane = image_plane(self.simulator.network.input_shape, self.data.inputs.shape[1:])
        return with_copies(inputs, plane, self.shift)

    def simulate(self, inputs: Array) -> Traces:
        """The traces of one batch of prepared inputs, on this thread."""
        traces = self.simulator.simulate(self.presented(inputs))
        return folded(traces, len(MOVES)) if self.shift else traces

    def simulate_identified(self, inputs: Array) -> tuple[Traces, Array, Array]:
        """`simulate` and `identify`, making lazy frames only once."""
        inputs = np.asarray(inputs)
        return self.simulate(inputs), *self.identify(inputs)

    def batch_size(self, together: bool = False) -> int:
        size = self.simulator.batches(len(self.inputs), together)[0].stop
        return -(-size // (1 + self.spec.copies))

    def without_data(self) -> "Job":
        """What a cluster's worker needs, beside each batch."""
        shape_only = Dataset(np.zeros((1, *self.data.inputs.shape[1:]), np.bool_))
        return Job(
            self.simulator, shape_only, shape_only.inputs, Imported(self.source.network), self.shift
        )

    def identify(self, inputs: Array) -> tuple[Array, Array]:
        """The hashes of some inputs, and which of them the network was trained on."""
        ids, known = row_ids(inputs), self.simulator.network.training_ids
        if known is None or not len(known):
            return ids, np.zeros(len(ids), np.bool_)
        return ids, known[known.searchsorted(ids) % len(known)] == ids


def _fitted(
    network: Any, data: Dataset | Recordings, setup: Setup, like: TraceSpec | None
) -> Imported:
    """Open a network, and settle what its file leaves open."""
    size = data.sensor if isinstance(data, Recordings) else data.inputs.shape[-2:]
    asked = setup = setup.over(like.setup if like else None)
    opened = open_network(network, setup, size)
    if opened.timeless and like is not None:
        readout = "integrator" if opened.network.spiking and not like.spiking else None
        setup = setup.over(Setup(steps=like.steps, readout=readout))
    if opened.timeless and setup.steps is None:
        if isinstance(data, Recordings):
            dt = setup.dt or DEFAULT_DT
            setup = replace(setup, dt=dt, steps=data.steps_of(dt))
        else:
            setup = replace(setup, steps=opened.network.steps_in(data.inputs.shape[1:]))
    return opened if setup == asked else open_network(network, setup, size)


def _check_classes(data: Dataset, classes: int) -> None:
    """Named folders are numbered in order, so a missing one would shift the labels after it."""
    if data.labels is None:
        return
    if data.file_names is not None and data.class_names and len(data.class_names) != classes:
        raise InputError(
            f"The data has folders for {len(data.class_names)} classes, but the network has "
            f"{classes}. Add an empty folder for each missing class, or name the folders by number."
        )
    class_labels(data.labels, len(data), classes)

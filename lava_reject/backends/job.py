"""What `record`, `run` and `check` do before a network starts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.framing import framed
from lava_reject.backends.inputs import own_steps, prepared_rows
from lava_reject.backends.misreading import Trial
from lava_reject.data import Data, Dataset, Recordings, row_ids
from lava_reject.data.classes import ClassNames, matched, output_names
from lava_reject.data.copies import MOVES, image_plane, with_copies
from lava_reject.data.images import from_image_files
from lava_reject.data.setup import Setup
from lava_reject.data.sources import open_data
from lava_reject.engine import Simulator
from lava_reject.importers.imported import DEFAULT_DT, Imported
from lava_reject.importers.sources import open_network
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.copies import folded
from lava_reject.network import Network
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike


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
        class_names: ClassNames | None = None,
    ) -> "Job":
        """Choices that `setup` and `class_names` leave open follow the traces `like`, the network,
        then the data.
        """
        chosen = setup.over(like.setup if like else None)
        loaded = open_data(data, chosen, download=download)
        source = _fitted(network, loaded, chosen, like)
        opened = source.network
        if isinstance(loaded, Recordings):
            opened, loaded = framed(opened, network, loaded)
        simulator = Simulator(opened)
        names = output_names(class_names, simulator.spec.classes)
        names = names or (like.class_names if like else None) or opened.class_names
        taken = matched(loaded, names, simulator.spec.classes).take(rows)
        inputs = prepared_rows(opened, loaded, rows, chosen.pixel_max)
        trial = Trial(simulator, taken, inputs)
        if names is None:
            trial.check_class_order()
        if source.timeless and chosen.encoder is None:
            trial.check_encoder(network, chosen.pixel_max)
        if chosen.pixel_max is None:
            trial.check_pixel_scale()
        job = cls(simulator, taken, inputs, source, setup.shift or 0, chosen.reading)
        job.simulate(job.inputs[:1])  # Loading the kernels is start-up, and is not timed.
        return job

    @cached_property
    def spec(self) -> TraceSpec:
        spec = self.simulator.spec
        setup = replace(self.reading, shift=self.shift or None).over(spec.setup)
        copies = len(MOVES) if self.shift else 0
        return replace(spec, copies=copies, setup=setup, class_names=self.data.class_names)

    @property
    def columns(self) -> dict[str, Array]:
        """What a log keeps of each row, beside its traces and hashes.

        A training split is marked unless the network knows which inputs trained it.
        """
        data = self.data
        known = {"labels": data.labels, "groups": data.groups, "file_names": data.file_names}
        if data.training_split and self.simulator.network.training_ids is None:
            known["training_split"] = np.ones(len(data), np.bool_)
        return {name: column for name, column in known.items() if column is not None}

    def digest(self, target: str) -> str:
        """A hash that a recording on `target` must share with the earlier try that it resumes."""
        data, spec = self.data, replace(self.spec, class_names=None)
        files = None if data.file_names is None else data.file_names.tolist()
        parts = spec, target, data.first_row, len(data), data.labels, data.groups, files
        return archive.digest((*parts, True) if "training_split" in self.columns else parts)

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
    asked, opened = setup, open_network(network, setup, size)
    if opened.timeless and like is not None:
        readout = "integrator" if opened.network.spiking and not like.spiking else None
        setup = setup.over(Setup(steps=like.steps, readout=readout))
    if opened.timeless and setup.steps is None:
        if isinstance(data, Recordings):
            dt = setup.dt or DEFAULT_DT
            setup = replace(setup, dt=dt, steps=data.steps_of(dt))
        elif not from_image_files(data):
            setup = replace(setup, steps=own_steps(opened.network, data.inputs))
    return opened if setup == asked else open_network(network, setup, size)

"""Fitting a network and data to each other, before the network starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lava_reject.backends.base import Backend
from lava_reject.backends.framing import framed
from lava_reject.backends.inputs import own_steps, prepared_rows
from lava_reject.backends.integer import IntegerBackend
from lava_reject.backends.job import Job
from lava_reject.backends.misreading import Trial
from lava_reject.data import Data, Dataset, Recordings
from lava_reject.data.classes import ClassNames, matched, output_names
from lava_reject.data.images import from_image_files
from lava_reject.data.setup import Setup
from lava_reject.data.sources import open_data
from lava_reject.engine import Simulator
from lava_reject.importers.imported import DEFAULT_DT, Imported
from lava_reject.importers.sources import open_network
from lava_reject.logs import TraceSpec
from lava_reject.network import Network
from lava_reject.storage.files import PathLike


@dataclass(frozen=True, eq=False)
class NetworkJob(Job):
    """The job of a `Network`, which the engine can run whatever the backend."""

    simulator: Simulator
    source: Imported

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
        open_backend: Callable[[Simulator], Backend] = IntegerBackend,
    ) -> "NetworkJob":
        """Choices that `setup` and `class_names` leave open follow the traces `like`, the network,
        then the data.
        """
        chosen = setup.over(like.setup if like else None)
        loaded = open_data(data, chosen, download=download)
        source = _fitted(network, loaded, chosen, like)
        opened = source.network
        if isinstance(loaded, Recordings):
            opened, loaded = framed(opened, network, loaded, setup)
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
        simulator.simulate(inputs[:1])  # Loading the kernels is start-up, and is not timed.
        backend = open_backend(simulator)
        shift = backend.shift(setup.shift or 0, taken.inputs.shape[1:])
        return cls(
            backend, taken, inputs, shift, chosen.reading, opened.training_ids, simulator, source
        )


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

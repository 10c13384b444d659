"""Fitting a network and data to each other, before the network starts."""

from dataclasses import dataclass, replace

from lava_reject.backends.base import Backend
from lava_reject.backends.framing import framed
from lava_reject.backends.inputs import own_steps, prepared_rows
from lava_reject.backends.integer import IntegerBackend
from lava_reject.backends.job import Job
from lava_reject.backends.misreading import Trial
from lava_reject.backends.readings import as_recorded, check_readings
from lava_reject.backends.targets import Opener, local_backend
from lava_reject.data import Data, Dataset, Recordings
from lava_reject.data.classes import ClassNames, matched, output_names
from lava_reject.data.images import from_image_files
from lava_reject.data.setup import Setup
from lava_reject.data.sources import open_data
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.hardware.subtraction import check_reset
from lava_reject.importers.imported import DEFAULT_DT, Imported
from lava_reject.importers.sources import Source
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
        opener: Opener | None = None,
    ) -> "NetworkJob":
        """Choices that `setup` and `class_names` leave open follow the traces `like`, the network,
        then the data. With no `opener`, it runs in this process.
        """
        asked = opener.asked(setup) if opener else setup
        chosen = asked.over(like.setup if like else None)
        loaded = open_data(data, chosen, download=download)
        size = loaded.sensor if isinstance(loaded, Recordings) else loaded.inputs.shape[-2:]
        source = Source(network, size)
        source.check_choices(asked)
        first, *others = source.readings(as_recorded(source, chosen, like))
        opened = _fitted(source, first, loaded, like)
        built = opened.network
        if isinstance(loaded, Recordings):
            built, loaded = framed(built, lambda: source.as_stored(first), loaded, setup)
        simulator = Simulator(built)
        names = output_names(class_names, simulator.spec.classes)
        names = names or (like.class_names if like else None) or built.class_names
        taken = _matched(loaded, names, simulator.spec.classes).take(rows)
        inputs = prepared_rows(built, loaded, rows, chosen.pixel_max)
        local = local_backend(opened) if chosen.floating else IntegerBackend(simulator)
        trial = Trial(source, opened, local, taken, inputs)
        if names is None and chosen.classes is None:
            trial.check_population()
        timing = opened.setup.only("steps", "dt", "readout")
        rivals = list(source.possible([timing.over(reading) for reading in others]))
        check_readings(opened, rivals, inputs, taken.labels)
        if names is None:
            trial.check_class_order()
        if opened.timeless and chosen.encoder is None:
            trial.check_encoder(chosen.pixel_max)
        if chosen.pixel_max is None:
            trial.check_pixel_scale()
        if opener is not None and opener.target.stock and not chosen.floating:
            check_reset(built, inputs, taken.labels)
        local.simulate(inputs[:1])  # Loading the kernels is start-up, and is not timed.
        backend = opener(simulator, opened) if opener else local
        shift = backend.shift(setup.shift or 0, taken.inputs.shape[1:])
        reading = opened.setup.reading
        return cls(backend, taken, inputs, shift, reading, built.training_ids, simulator, opened)


def settled(network: Network | PathLike, asked: Setup, like: TraceSpec | None) -> Imported:
    """A network with no data to try. Choices that `asked` leaves open follow the traces `like`."""
    source = Source(network)
    source.check_choices(asked)
    setup = asked.over((like.setup or Setup(steps=like.steps)) if like else None)
    return source.settled(as_recorded(source, setup, like))


def network_backend(
    network: Network | PathLike, asked: Setup, like: TraceSpec | None, opener: Opener
) -> Backend:
    """A backend with no data, set up as for the traces `like`."""
    opened = settled(network, opener.asked(asked), like)
    return opener(Simulator(opened.network), opened)


def _fitted(
    source: Source, setup: Setup, data: Dataset | Recordings, like: TraceSpec | None
) -> Imported:
    """Open a network, and settle what its file leaves open."""
    asked, opened = setup, source.open(setup)
    if opened.timeless and like is not None:
        readout = "integrator" if opened.network.spiking and not like.spiking else None
        setup = setup.over(Setup(steps=like.steps, readout=readout))
    if opened.timeless and setup.steps is None:
        if isinstance(data, Recordings):
            dt = setup.dt or DEFAULT_DT
            setup = replace(setup, dt=dt, steps=data.steps_of(dt))
        elif not from_image_files(data):
            setup = replace(setup, steps=own_steps(opened.network, data.inputs))
    return opened if setup == asked else source.open(setup)


def _matched(data: Dataset, names: tuple[str, ...] | None, outputs: int) -> Dataset:
    """The same as `matched`, whose refusal gains a hint where the outputs may be in groups."""
    folders = len(data.class_names or ())
    try:
        return matched(data, names, outputs)
    except InputError as error:
        if names is None and 1 < folders < outputs and not outputs % folders:
            hint = f"If several stand for each class, pass --classes {folders}."
            raise InputError(f"{error} {hint}") from None
        raise

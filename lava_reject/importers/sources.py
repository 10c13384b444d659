"""Finds the network that a name, a folder or a file stands for, and applies the user's choices."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.data.setup import NIR_CHOICES, Setup
from lava_reject.errors import InputError
from lava_reject.importers.imported import Imported, named_encoder, naming
from lava_reject.network.folder import read_network
from lava_reject.network.network import Network
from lava_reject.network.neuron import MAX_THRESHOLD
from lava_reject.network.setup import setup_of
from lava_reject.network.synapses import Shape
from lava_reject.storage.files import PathLike


def load_network(
    source: Network | PathLike,
    *,
    encoder: str | None = None,
    steps: int | None = None,
    dt: float | str | None = None,
    readout: str | None = None,
    seed: int | None = None,
    framework: str | None = None,
    reset: str | None = None,
    spikes: str | None = None,
    neuron_dt: float | str | None = None,
    classes: int | None = None,
) -> Network:
    """Open a shipped network by its name, a folder of ours, a NetX `.net` or a NIR graph.

    Args:
        source: The name, folder or file.
        encoder, steps, dt, readout, seed, framework, reset, spikes, neuron_dt, classes: As for
            `record`. A `.net` or `.nir` gets rate coding and 32 steps by default. With no data to
            try, a NIR graph that can be read in several ways needs its `framework`.

    Returns:
        The network in Loihi's integers. Only `record`, given the file, measures what they cost.

    Example:
        network = lr.load_network("mine.nir", framework="snntorch", reset="zero", steps=25)
    """
    setup = Setup.of(
        encoder, steps, dt, readout, seed, framework=framework, reset=reset, spikes=spikes,
        neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    opened = Source(source)
    opened.check_choices(setup)
    return opened.settled(setup).network


def open_network(source: Any, setup: Setup, image_size: Shape | None = None) -> Imported:
    """The same, with what else is known of the file."""
    return Source(source, image_size).settled(setup)


class Source:
    """A network's file, read once, which gives the network under any setup.

    `image_size` is the data's height and width, for a NetX file that starts with a convolution.
    """

    def __init__(self, source: Any, image_size: Shape | None = None) -> None:
        kind = "" if isinstance(source, Network) else _foreign_kind(source)
        self._naming = (lambda: naming(str(source))) if kind == "nir" else nullcontext
        self._chain = None
        if kind in ("nir", "graph"):
            from lava_reject.importers.nir_graph import NirChain, read_nir

            graph = source if kind == "graph" else read_nir(Path(source))
            with self._naming():
                self._chain = NirChain(graph)

        self._source, self._kind, self._image_size = source, kind, image_size
        self._read: dict[Setup, Imported] = {}

    @property
    def is_nir(self) -> bool:
        return self._chain is not None

    def check_choices(self, asked: Setup) -> None:
        """Refuse options that mean nothing for this kind of file."""
        if self._chain is None and (options := asked.only(*NIR_CHOICES, "floating").options()):
            raise InputError(f"{options} is only for a NIR file. This network is in integers.")

    def readings(self, setup: Setup) -> list[Setup]:
        """The plausible ways to complete `setup`, the likeliest first. Only NIR has several."""
        if self._chain is None:
            return [replace(setup, framework=None, reset=None, spikes=None, neuron_dt=None)]
        with self._naming():
            return self._chain.readings(setup)

    def open(self, reading: Setup) -> Imported:
        """The network under one of the `readings`."""
        if self._chain is None:
            opened = self._stored(reading)
            network = _adjusted(opened.network, reading)
        else:
            with self._naming():
                opened = self._chain.imported(reading)
            network = opened.network
        network = _grouped(_with_readout(network, reading.readout), reading.classes)
        return replace(opened, network=network, setup=reading)

    def as_stored(self, reading: Setup) -> Network:
        """The network with the steps that its file gives it."""
        own = replace(reading, steps=None)
        return (self._stored(reading) if self._chain is None else self.open(own)).network

    def possible(self, readings: Sequence[Setup]) -> Iterator[Imported]:
        """The network under each of the `readings` that the file allows."""
        for reading in readings:
            with suppress(InputError):
                yield self.open(reading)

    def settled(self, setup: Setup) -> Imported:
        """The network, if all readings give the same one."""
        first, *others = self.readings(setup)
        opened = self.open(first)
        distinct = {opened.network.fingerprint: first} if others else {}
        for rival in self.possible(others):
            distinct.setdefault(rival.network.fingerprint, rival.setup)
        if len(distinct) > 1:
            raise unsettled("they give different networks", [(r, "") for r in distinct.values()])
        return opened

    def _stored(self, setup: Setup) -> Imported:
        """A network in integers. A NetX file's first layer depends on the encoder."""
        source, netx = self._source, self._kind == "netx"
        key = replace(setup, steps=None, dt=None, readout=None, classes=None) if netx else Setup()
        if key not in self._read and netx:
            from lava_reject.importers.netx import read_netx

            self._read[key] = read_netx(Path(source), key, self._image_size)
        elif key not in self._read:
            self._read[key] = Imported(
                source if isinstance(source, Network) else read_network(source)
            )
        return self._read[key]


def unsettled(finding: str, rows: Sequence[tuple[Setup, str]]) -> InputError:
    """The refusal of a NIR file with several readings, and what was found of each."""
    options = [reading.only(*NIR_CHOICES).options() for reading, _ in rows]
    width = max(map(len, options))
    lines = (f"  {o:{width}}  {row[1]}".rstrip() for o, row in zip(options, rows, strict=True))
    return InputError(
        "A NIR file does not say which framework wrote it, or how its neurons reset. This one has "
        f"several readings, and {finding}. Pass the options of the one that was trained:\n"
        + "\n".join(lines)
    )


def _foreign_kind(source: Any) -> str:
    if type(source).__name__ == "NIRGraph":
        return "graph"
    path = Path(source)
    if path.is_dir() or path.suffix.lower() not in (".net", ".nir", ".h5", ".hdf5"):
        return ""
    return "nir" if path.suffix.lower() == ".nir" else "netx"


def _adjusted(network: Network, setup: Setup) -> Network:
    own = setup_of(network)
    wanted, changes = setup.over(own), dict[str, Any]()
    if wanted.encoder != own.encoder or (own.encoder == "rate" and wanted.seed != own.seed):
        changes["encoder"] = named_encoder(wanted)
    if (wanted.steps, wanted.dt) != (own.steps, own.dt):
        changes.update(steps=wanted.steps, dt=wanted.dt)
    return replace(network, **changes) if changes else network


def _with_readout(network: Network, readout: str | None) -> Network:
    if readout == "integrator":
        return network.integrating()
    if readout == "spikes" and network.layers[-1].neuron.vth >= MAX_THRESHOLD:
        raise InputError("The network's last layer never spikes, so spikes cannot be its readout.")
    return replace(network, spiking=True) if readout and not network.spiking else network


def _grouped(network: Network, classes: int | None) -> Network:
    """With its outputs, in order, in so many classes of equal size."""
    own = network.channel_classes
    outputs = int(own.max()) + 1
    if classes is None or classes == outputs:
        return network
    if outputs % classes:
        raise InputError(f"{classes} classes do not divide the network's {outputs} outputs.")
    return replace(network, classes=np.asarray(own) // (outputs // classes), class_names=None)

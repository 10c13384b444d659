"""Finds the network that a name, a folder or a file stands for, and applies the user's choices."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.imported import Imported, named_encoder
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
) -> Network:
    """Open a shipped network by its name, a folder of ours, a NetX `.net` or a NIR graph.

    The options are those of `record`. A `.net` or `.nir` gets rate coding and 32 steps by default.
    """
    return open_network(source, Setup.of(encoder, steps, dt, readout, seed)).network


def open_network(source: Any, setup: Setup, image_size: Shape | None = None) -> Imported:
    """The same, with what else is known of the file."""
    kind = "" if isinstance(source, Network) else _foreign_kind(source)
    if kind == "netx":
        from lava_reject.importers.netx import read_netx

        opened = read_netx(Path(source), setup, image_size)
    elif kind:
        from lava_reject.importers.nir_graph import from_nir, read_nir

        opened = from_nir(source, setup) if kind == "graph" else read_nir(Path(source), setup)
    else:
        network = source if isinstance(source, Network) else read_network(source)
        opened = Imported(_adjusted(network, setup))
    return replace(opened, network=_with_readout(opened.network, setup.readout))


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

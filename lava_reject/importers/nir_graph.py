"""Reads a NIR graph (`.nir`) as a chain of layers, and quantises them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import nir
import numpy as np

from lava_reject.arguments.arrays import integers
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.frameworks import plausible_readings
from lava_reject.importers.imported import (
    DEFAULT_STEPS,
    MOST_BYTES,
    Imported,
    named_encoder,
    naming,
)
from lava_reject.importers.nir_layers import NEURONS, Link, cells_of, real_layers
from lava_reject.importers.quantise import quantise
from lava_reject.network.network import MAX_NEURONS, Network
from lava_reject.network.synapses import Shape
from lava_reject.storage import hdf5
from lava_reject.storage.files import reading

# Lava's Conv cannot shift its sum down, so its direct input gets fewer levels.
_DIRECT_GAIN, _DIRECT_CONV_GAIN = 255, 51


def read_nir(path: Path) -> nir.NIRGraph:
    with reading(path, "a NIR file"):
        with h5py.File(path, "r") as file:
            hdf5.check_contents(file, MOST_BYTES)
            if "node" not in file:
                raise InputError(f"it has no group named 'node', only {list(file)}.")
        try:
            return nir.read(path, type_check=False)  # Its check fails on oblong kernels.
        except Exception as error:  # It trusts the file, so a faulty one can raise anything.
            reason = str(error) or "an unknown node"
            raise InputError(f"the nir package cannot build it: {reason}.") from None


class NirChain:
    """A graph that is a chain of nodes. A neuron may feed itself through one linear node."""

    def __init__(self, graph: nir.NIRGraph) -> None:
        self._links = list(_chain(graph))
        with naming(f"Node {self._links[0].name!r}"):
            self._input_shape = _input_shape([link.node for link in self._links])

    def readings(self, setup: Setup) -> list[Setup]:
        """The ways to complete `setup` that the nodes allow, the likeliest first."""
        return plausible_readings(list(cells_of(self._links)), setup)

    def imported(self, setup: Setup) -> Imported:
        """The network under one of the `readings`."""
        with np.errstate(all="ignore"):  # A file's odd numbers are checked where they end up.
            layers = real_layers(self._links, self._input_shape, setup)
        gain = _DIRECT_CONV_GAIN if layers[0].synapse.is_conv else _DIRECT_GAIN
        unit, steps = gain if setup.direct else 1, setup.steps or DEFAULT_STEPS
        whole = []
        for number, layer in enumerate(layers):
            with naming(f"Node {layer.name!r}"):
                if not layer.spiking and number < len(layers) - 1:
                    raise InputError("it does not spike, so it can only be the last layer.")
                whole.append(quantise(layer, steps, 1 if number else unit))
        network = Network(
            self._input_shape,
            tuple(part.layer for part in whole),
            steps,
            encoder=named_encoder(setup, gain),
            graded=True,
            spiking=layers[-1].spiking,
            dt=setup.dt,
        )
        return Imported(network, layers, tuple(whole), timeless=True)


def _flattened(graph: Any, prefix: str = "") -> tuple[dict[str, Any], set[tuple[str, str]]]:
    """Nodes and edges, with each subgraph opened up."""
    nodes, edges, ends = {}, set[tuple[str, str]](), {}
    for name, node in graph.nodes.items():
        if not isinstance(node, nir.NIRGraph):
            nodes[prefix + name] = node
            continue
        inner, links = _flattened(node, f"{prefix}{name}.")
        nodes, edges = nodes | inner, edges | links
        for side, ports in enumerate((node.outputs, node.inputs)):
            if len(ports) == 1:
                ends[side, name] = f"{name}.{next(iter(ports))}"
    for edge in graph.edges:
        source, target = (prefix + ends.get(end, end[1]) for end in enumerate(edge))
        if missing := [end for end in (source, target) if end not in nodes]:
            raise InputError(
                f"the edge from {source!r} to {target!r} names {missing[0]!r}, which is no node. "
                f"The nodes are {', '.join(nodes)}."
            )
        edges.add((source, target))
    return nodes, edges


def _chain(graph: Any) -> Iterator[Link]:
    """Each node from the input on."""
    if not isinstance(graph, nir.NIRGraph) or len(graph.inputs) != 1:
        raise InputError("it must be a graph with one Input node.")
    nodes, edges = _flattened(graph)
    after: dict[str, list[str]] = {name: [] for name in nodes}
    for source, target in sorted(edges):
        after[source].append(target)
    name, seen = next(iter(graph.inputs)), set()
    while True:
        loops = [other for other in after[name] if after[other] == [name]][:1]
        onward = [other for other in after[name] if other not in loops]
        loop = nodes[loops[0]] if loops else None
        simple = isinstance(nodes[name], NEURONS) and isinstance(loop, nir.Linear | nir.Affine)
        if name in seen or len(onward) > 1 or (loops and not simple):
            raise InputError(
                f"Node {name!r} is at a branch or in a loop. Only a chain can be run, in which a "
                "neuron may feed itself through one Linear or Affine node."
            )
        seen |= {name, *loops}
        yield Link(name, nodes[name], loop)
        if not onward:
            break
        name = onward[0]
    if stray := [name for name in nodes if name not in seen and after[name]]:
        raise InputError(f"Node {stray[0]!r} is not on the way from the input to the output.")


def _input_shape(nodes: list[Any]) -> Shape:
    """Without the axes of batch and time, and as an image if a convolution reads it."""
    sizes = integers("shape", nodes[0].input_type.get("input"), 1, MAX_NEURONS, np.int64)
    shape, first = tuple(sizes.ravel().tolist()), nodes[min(1, len(nodes) - 1)]
    if not shape or math.prod(shape) > MAX_NEURONS:
        raise InputError(f"an input shaped {shape} is empty, or past the limit of {MAX_NEURONS:,}.")
    if isinstance(first, nir.Linear | nir.Affine):
        ends = np.shape(first.weight)
        shape = shape[-1:] if math.prod(shape) not in ends and shape[-1] in ends else shape
    while len(shape) > 3 and (shape[0] == 1 or isinstance(first, nir.Conv2d)):
        shape = shape[1:]
    if any(isinstance(node, nir.Conv1d) for node in nodes):
        return ((1, *shape)[-2], 1, shape[-1])
    return (1, *shape) if len(shape) == 2 else shape

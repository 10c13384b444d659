"""Reads a NIR graph (`.nir`) as a chain of layers, and quantises them."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import nir
import numpy as np

from lava_reject.arguments.arrays import integers
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.imported import (
    DEFAULT_DT,
    DEFAULT_STEPS,
    MOST_BYTES,
    Imported,
    named_encoder,
    naming,
)
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.importers.nir_nodes import linear_map, neuron_layer
from lava_reject.importers.quantise import quantise
from lava_reject.importers.real import RealLayer, RealNetwork
from lava_reject.network.network import MAX_NEURONS, Network
from lava_reject.network.synapses import Shape
from lava_reject.storage import hdf5
from lava_reject.storage.files import reading

_SNNTORCH_DT = 1e-4
_NEURONS = (nir.IF, nir.LIF, nir.CubaLIF, nir.I, nir.LI, nir.CubaLI)
# Lava's Conv cannot shift its sum down, so its direct input gets fewer levels.
_DIRECT_GAIN, _DIRECT_CONV_GAIN = 255, 51


def read_nir(path: Path, setup: Setup) -> Imported:
    """Read a chain of nodes. A neuron may feed itself through one linear node."""
    with reading(path, "a NIR file"):
        with h5py.File(path, "r") as file:
            hdf5.check_contents(file, MOST_BYTES)
            if "node" not in file:
                raise InputError(f"it has no group named 'node', only {list(file)}.")
        try:
            graph = nir.read(path, type_check=False)  # Its check fails on oblong kernels.
        except (AssertionError, AttributeError, IndexError) as error:
            raise InputError(
                f"the nir package cannot build it: {error or 'an unknown node'}."
            ) from None
        return from_nir(graph, setup)


def from_nir(graph: nir.NIRGraph, setup: Setup) -> Imported:
    """The same, for a graph in memory."""
    chain = list(_chain(graph))
    name, first, _ = chain[0]
    with naming(f"Node {name!r}"):
        shape = integers("shape", first.input_type["input"], 1, MAX_NEURONS, np.int64).tolist()
        input_shape = _input_shape(tuple(shape), [node for _, node, _ in chain])
    layers = tuple(_layers(chain, input_shape, _time_step(chain, setup.dt)))
    gain = _DIRECT_CONV_GAIN if layers[0].synapse.is_conv else _DIRECT_GAIN
    unit, steps = gain if setup.direct else 1, setup.steps or DEFAULT_STEPS
    whole = []
    for number, layer in enumerate(layers):
        with naming(f"Node {layer.name!r}"):
            if not layer.spiking and number < len(layers) - 1:
                raise InputError("it does not spike, so it can only be the last layer.")
            whole.append(quantise(layer, steps, 1 if number else unit))
    network = Network(
        input_shape,
        tuple(layer for layer, _ in whole),
        steps,
        encoder=named_encoder(setup, gain),
        graded=True,
        spiking=layers[-1].spiking,
        dt=setup.dt,
    )
    return Imported(network, RealNetwork(layers, unit), tuple(r for _, r in whole), timeless=True)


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
        if not {source, target} <= set(nodes):
            raise InputError(f"the edge from {source!r} to {target!r} has no node at one end.")
        edges.add((source, target))
    return nodes, edges


def _chain(graph: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each node from the input on, with its name and the node of its loop, if it has one."""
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
        simple = isinstance(nodes[name], _NEURONS) and isinstance(loop, nir.Linear | nir.Affine)
        if name in seen or len(onward) > 1 or (loops and not simple):
            raise InputError(
                f"Node {name!r} is at a branch or in a loop. Only a chain can be run, in which a "
                "neuron may feed itself through one Linear or Affine node."
            )
        seen |= {name, *loops}
        yield name, nodes[name], loop
        if not onward:
            break
        name = onward[0]
    if stray := [name for name in nodes if name not in seen and after[name]]:
        raise InputError(f"Node {stray[0]!r} is not on the way from the input to the output.")


def _input_shape(shape: Shape, nodes: list[Any]) -> Shape:
    """Without a batch axis, and as an image if a convolution reads it."""
    if math.prod(shape) > MAX_NEURONS:
        raise InputError(f"an input shaped {shape} is past the limit of {MAX_NEURONS:,}.")
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    if any(isinstance(node, nir.Conv1d) for node in nodes):
        return (shape[-2], 1, shape[-1])
    return (1, *shape) if len(shape) == 2 else shape


def _time_step(chain: list[tuple[str, Any, Any]], given: float | None) -> float:
    """snnTorch writes decays for steps of 0.1 ms, whatever the data's; r = tau / dt shows it."""
    steps = []
    for name, node, _ in chain:
        tau = getattr(node, "tau", getattr(node, "tau_mem", None))
        if tau is not None:
            with naming(f"Node {name!r}"), np.errstate(all="ignore"):
                steps += np.where(np.isinf(tau), _SNNTORCH_DT, tau / node.r).ravel().tolist()
    if not np.allclose(steps, _SNNTORCH_DT, 1e-4, 0):
        return given or DEFAULT_DT
    if steps and any(hasattr(node, "v_threshold") for _, node, _ in chain):
        warnings.warn(
            "This looks like snnTorch's export, which does not record how neurons reset. NIR and "
            'Loihi reset to zero, so the network must be trained with reset_mechanism="zero". '
            "With snnTorch's default, subtraction, it can lose several points.",
            stacklevel=1,
        )
    return _SNNTORCH_DT


def _layers(chain: list[tuple[str, Any, Any]], shape: Shape, dt: float) -> Iterator[RealLayer]:
    synapse, made = None, False
    for name, node, loop in chain:
        with naming(f"Node {name!r} ({type(node).__name__})"):
            if isinstance(node, _NEURONS):
                layer = neuron_layer(name, node, synapse or LinearMap.scaling(shape), loop, dt)
                synapse, made = None, True
            else:
                if not isinstance(node, nir.Input | nir.Output | nir.Flatten):
                    linear = linear_map(node, shape)
                    synapse, shape = synapse.then(linear) if synapse else linear, linear.shape
                    if math.prod(shape) > MAX_NEURONS:
                        raise InputError(f"its output of {shape} is past the limit.")
                continue
        yield layer
    if synapse is not None:  # Outputs with no neurons are summed over time.
        yield neuron_layer(name, nir.I(np.ones(1)), synapse, None, dt)
    elif not made:
        raise InputError("it has no weights and no neurons.")

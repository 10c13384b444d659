"""Reads NIR graphs (`.nir`), steps them by Euler's method, and quantises them."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import nir
import numpy as np

from lava_reject import hdf5
from lava_reject.arrays import Array, check_each, integers, numbers
from lava_reject.choices import Setup
from lava_reject.errors import InputError
from lava_reject.files import reading
from lava_reject.network.imported import (
    DEFAULT_DT,
    DEFAULT_STEPS,
    MOST_BYTES,
    Imported,
    named_encoder,
    naming,
)
from lava_reject.network.linear_maps import LinearMap, Sizes
from lava_reject.network.network import MAX_NEURONS, Network
from lava_reject.network.quantise import quantise
from lava_reject.network.real import RealLayer, RealNetwork
from lava_reject.network.synapses import Shape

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
                layer = _neurons(name, node, synapse or LinearMap.scaling(shape), loop, dt)
                synapse, made = None, True
            else:
                if not isinstance(node, nir.Input | nir.Output | nir.Flatten):
                    linear = _linear(node, shape)
                    synapse, shape = synapse.then(linear) if synapse else linear, linear.shape
                    if math.prod(shape) > MAX_NEURONS:
                        raise InputError(f"its output of {shape} is past the limit.")
                continue
        yield layer
    if synapse is not None:  # Outputs with no neurons are summed over time.
        yield _neurons(name, nir.I(np.ones(1)), synapse, None, dt)
    elif not made:
        raise InputError("it has no weights and no neurons.")


def _real(node: Any, name: str, usual: float | None = None) -> Array:
    value: Any = getattr(node, name) if usual is None else getattr(node, name, None)
    return numbers(name, usual or 0 if value is None else value).astype(np.float64)


def _sizes(value: Any, flat: int | None) -> Sizes:
    sizes = integers("A size", value, 0, 2**15, np.int64).ravel().tolist()
    return (sizes[0] if flat is None else flat, sizes[-1])


def _linear(node: Any, shape: Shape) -> LinearMap:
    if isinstance(node, nir.Linear | nir.Affine):
        return LinearMap.dense(shape, _real(node, "weight"), _real(node, "bias", 0))
    if isinstance(node, nir.Scale):
        return LinearMap.scaling(shape, _each(_real(node, "scale"), shape))
    if isinstance(node, nir.SumPool2d | nir.AvgPool2d):
        size, stride, padding = (
            _sizes(v, None) for v in (node.kernel_size, node.stride, node.padding)
        )
        weight = 1 / math.prod(size) if isinstance(node, nir.AvgPool2d) else 1.0
        kernel = np.broadcast_to(weight, (shape[0], 1, *size))
        return LinearMap.conv(shape, kernel, np.zeros(1), stride, padding, (1, 1))
    if not isinstance(node, nir.Conv1d | nir.Conv2d):
        raise InputError("this kind of node cannot be run.")
    flat = 1 if isinstance(node, nir.Conv1d) else None
    kernel = _real(node, "weight")[:, :, None] if flat else _real(node, "weight")
    stride, dilation = _sizes(node.stride, flat), _sizes(node.dilation, flat)
    padding = node.padding
    if isinstance(padding, str):
        padding = (np.array(kernel.shape[2:]) - 1) * dilation / 2 * (padding == "same")
        if (padding % 1).any():
            raise InputError("'same' padding of an even kernel is lopsided, and Lava's is not.")
    padding = _sizes(padding, flat and 0)
    return LinearMap.conv(shape, kernel, _real(node, "bias", 0), stride, padding, dilation)


def _each(values: Array, shape: Shape) -> Array:
    whole = values.size == math.prod(shape)
    return values.reshape(shape) if whole else np.broadcast_to(values, shape)


def _neurons(name: str, node: Any, synapse: LinearMap, loop: Any, dt: float) -> RealLayer:
    """Potentials count from v_reset, where they start, in units of the threshold."""

    def each(name: str, usual: float | None = None) -> Array:
        return _each(_real(node, name, usual), synapse.shape)

    def euler(tau: str, factor: str) -> tuple[Array, Array]:
        """The share that decays in a step, and the gain on the input."""
        if np.isinf(getattr(node, tau)).all():  # snnTorch's way to write no leak.
            return np.zeros(synapse.shape), np.ones(synapse.shape)
        check_each(tau, each(tau), each(tau) >= dt * (1 - 1e-5), f"at least the step dt, {dt:g} s")
        return np.minimum(dt / each(tau), 1), dt / each(tau) * each(factor)

    lost_u, gain_u = np.ones(synapse.shape), 1.0
    if isinstance(node, nir.IF | nir.I):
        lost_v, gain_v = np.zeros(synapse.shape), each("r")
    else:
        lost_v, gain_v = euler("tau" if hasattr(node, "tau") else "tau_mem", "r")
    if hasattr(node, "tau_syn"):
        lost_u, gain_u = euler("tau_syn", "w_in")  # type: ignore[assignment]
    spiking, reset = hasattr(node, "v_threshold"), each("v_reset", 0)
    height = each("v_threshold") - reset if spiking else np.ones(1)
    check_each("v_threshold less v_reset", height, height > 0, "positive")
    gain, recurrent = gain_u * gain_v / height, None
    if loop is not None:
        back = _linear(loop, synapse.shape)
        if back.shape != synapse.shape:
            raise InputError(f"its loop gives {back.shape}, but its shape is {synapse.shape}.")
        synapse, recurrent = (
            replace(synapse, bias=synapse.bias + back.bias),
            back.times(gain).weights,
        )
    drift = lost_v * (each("v_leak", 0) - reset) / height
    return RealLayer(name, synapse.times(gain), 1 - lost_u, 1 - lost_v, drift, spiking, recurrent)

"""What each NIR node computes in a step."""

import math
from dataclasses import replace
from typing import Any

import nir
import numpy as np

from lava_reject.arguments.arrays import Array, check_each, integers, numbers
from lava_reject.errors import InputError
from lava_reject.importers.frameworks import Cell, Decays
from lava_reject.importers.linear_maps import LinearMap, Sizes
from lava_reject.importers.real import Firing, RealLayer
from lava_reject.network.network import MAX_DELAY
from lava_reject.network.synapses import Shape

_LARGEST = 1e30  # Products of larger numbers overflow.


def real(node: Any, name: str, usual: float | None = None, infinite: bool = False) -> Array:
    """A node's parameter, as numbers. It is `usual` where the node has none."""
    value = getattr(node, name, None)
    array = np.asarray(usual if value is None else value)
    if not array.size:
        raise InputError(f"{name} is empty.")
    allowed = np.isinf(array) & infinite if array.dtype.kind == "f" else False
    finite = numbers(name, np.where(allowed, 0, array) if np.any(allowed) else array)
    check_each(name, finite, np.abs(finite.astype(float)) < _LARGEST, f"within ±{_LARGEST:g}")
    return array.astype(np.float64)


def _sizes(value: Any, flat: int | None) -> Sizes:
    sizes = integers("A size", value, 0, 2**15, np.int64).ravel().tolist()
    if len(sizes) not in (1, 2):
        raise InputError(f"a size must be one number or two; got {sizes}.")
    return (sizes[0] if flat is None else flat, sizes[-1])


def linear_map(node: Any, shape: Shape, transposed: bool = False) -> LinearMap:
    """The map of a node with an input of `shape`. `transposed` weights are (inputs, outputs)."""
    if isinstance(node, nir.Linear | nir.Affine):
        weights = real(node, "weight")
        return LinearMap.dense(shape, weights.T if transposed else weights, real(node, "bias", 0))
    if isinstance(node, nir.Scale):
        return LinearMap.scaling(shape, each(real(node, "scale"), shape))
    if isinstance(node, nir.SumPool2d | nir.AvgPool2d):
        size, stride, padding = (
            _sizes(v, None) for v in (node.kernel_size, node.stride, node.padding)
        )
        weight = 1 / max(math.prod(size), 1) if isinstance(node, nir.AvgPool2d) else 1.0
        kernel = np.broadcast_to(weight, (shape[0], 1, *size))
        return LinearMap.conv(shape, kernel, np.zeros(1), stride, padding, (1, 1))
    if not isinstance(node, nir.Conv1d | nir.Conv2d):
        raise InputError("this kind of node cannot be run.")
    flat, kernel = 1 if isinstance(node, nir.Conv1d) else None, real(node, "weight")
    if kernel.ndim != (3 if flat else 4):
        raise InputError(f"its weights of {kernel.shape} are no kernel.")
    kernel = kernel[:, :, None] if flat else kernel
    stride, dilation = _sizes(node.stride, flat), _sizes(node.dilation, flat)
    padding = node.padding
    if isinstance(padding, str):
        padding = (np.array(kernel.shape[2:]) - 1) * dilation / 2 * (padding == "same")
        if (padding % 1).any():
            raise InputError("'same' padding of an even kernel is lopsided, and Lava's is not.")
    padding = _sizes(padding, flat and 0)
    return LinearMap.conv(shape, kernel, real(node, "bias", 0), stride, padding, dilation)


def each(values: Array, shape: Shape) -> Array:
    """One of the `values` for each neuron of a layer."""
    if values.size == math.prod(shape):
        return values.reshape(shape)
    sizes = zip(values.shape[::-1], shape[::-1], strict=False)
    if values.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise InputError(f"its parameters of {values.shape} do not fit its input of {shape}.")
    return np.broadcast_to(values, shape)


def delay_steps(node: nir.Delay, shape: Shape, dt: float) -> Array:
    """A delay in whole steps."""
    delay = each(real(node, "delay"), shape)
    steps = np.rint(delay / dt)
    fine = (np.abs(delay / dt - steps) < 1e-3) & (steps >= 0) & (steps <= MAX_DELAY)
    check_each("delay", delay, fine, f"0 to {MAX_DELAY} whole steps of {dt:g} s (--neuron-dt)")
    return steps.astype(np.int64)


def cell_of(node: Any) -> Cell:
    """A neuron node's parameters."""
    found = {name: real(node, name, 1, infinite=True) for name in ("r", "w_in")}
    found |= {name: real(node, name, 0) for name in ("v_leak", "v_reset")}
    for name in ("tau", "tau_mem", "tau_syn", "v_threshold"):
        if hasattr(node, name):
            found[name.removesuffix("_mem")] = real(node, name, infinite=name != "v_threshold")
    shape = max(found.values(), key=lambda values: (values.size, values.ndim)).shape
    shaped = {name: each(values, shape) for name, values in found.items()}
    r, w_in, v_leak, v_reset = (shaped[name] for name in ("r", "w_in", "v_leak", "v_reset"))
    tau, tau_syn, threshold = map(shaped.get, ("tau", "tau_syn", "v_threshold"))
    return Cell(r, tau, tau_syn, w_in, v_leak, threshold, v_reset)


def neuron_layer(
    name: str,
    synapse: LinearMap,
    loop: Any,
    cell: Cell,
    decays: Decays,
    start: Array,
    firing: Firing | None,
) -> RealLayer:
    """Potentials count from their `start`, in units of its distance to the threshold."""
    shape = synapse.shape
    lost_u, lost_v, gain = (each(part, shape) for part in decays)
    start, height = each(start, shape), np.ones(1)
    if cell.v_threshold is not None:
        height = each(cell.v_threshold, shape) - start
        check_each("v_threshold less v_reset", height, height > 1 / _LARGEST, "positive")
    gain, recurrent = gain / height, None
    check_each("Its gain", gain, np.abs(gain) < _LARGEST, "finite")
    if loop is not None:
        back = linear_map(loop, shape)
        if back.shape != shape:
            raise InputError(f"its loop gives {back.shape}, but its shape is {shape}.")
        synapse, recurrent = (
            replace(synapse, bias=synapse.bias + back.bias),
            back.times(gain).weights,
        )
    drift = lost_v * (each(cell.v_leak, shape) - start) / height
    reset = (each(cell.v_reset, shape) - start) / height
    keeps = 1 - lost_u, 1 - lost_v
    return RealLayer(name, synapse.times(gain), *keeps, drift, firing, reset, recurrent)

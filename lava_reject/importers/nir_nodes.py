"""What each NIR node computes in a step, by Euler's method."""

import math
from dataclasses import replace
from typing import Any

import nir
import numpy as np

from lava_reject.arguments.arrays import Array, check_each, integers, numbers
from lava_reject.errors import InputError
from lava_reject.importers.linear_maps import LinearMap, Sizes
from lava_reject.importers.real import RealLayer
from lava_reject.network.synapses import Shape


def _real(node: Any, name: str, usual: float | None = None) -> Array:
    value: Any = getattr(node, name) if usual is None else getattr(node, name, None)
    return numbers(name, usual or 0 if value is None else value).astype(np.float64)


def _sizes(value: Any, flat: int | None) -> Sizes:
    sizes = integers("A size", value, 0, 2**15, np.int64).ravel().tolist()
    return (sizes[0] if flat is None else flat, sizes[-1])


def linear_map(node: Any, shape: Shape) -> LinearMap:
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


def neuron_layer(name: str, node: Any, synapse: LinearMap, loop: Any, dt: float) -> RealLayer:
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
        back = linear_map(loop, synapse.shape)
        if back.shape != synapse.shape:
            raise InputError(f"its loop gives {back.shape}, but its shape is {synapse.shape}.")
        synapse, recurrent = (
            replace(synapse, bias=synapse.bias + back.bias),
            back.times(gain).weights,
        )
    drift = lost_v * (each("v_leak", 0) - reset) / height
    return RealLayer(name, synapse.times(gain), 1 - lost_u, 1 - lost_v, drift, spiking, recurrent)

"""From real-valued layers to Loihi's integers, and what the rounding costs."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.importers.loihi_form import loihi_form
from lava_reject.importers.real import RealLayer
from lava_reject.network.network import Layer
from lava_reject.network.neuron import MAX_THRESHOLD, NEVER, Neuron
from lava_reject.network.synapses import Conv, Dense, Sparse, Synapse

_LARGEST_WEIGHT = 127
_FINEST = 2**12  # The highest threshold, which leaves v room to fall 32 times as far.
_COARSEST = 2**8  # Rounding costs more below this than a worst case that no data comes near.
_LARGEST_BIAS = 4095 * 2**7 // 64


@dataclass(frozen=True)
class Rounding:
    """How one layer was changed. A real potential of 1, its threshold, became `unit`.

    `weight_error` and `decay_error` are relative, in root mean square. `bias_error` is the most
    that a step's bias is off, in thresholds. A bias that builds up through a current counts there,
    since Loihi's is constant.
    """

    layer: str
    unit: int
    weight_error: float
    decay_error: float
    bias_error: float


class Quantised(NamedTuple):
    """An integer `layer`. In real numbers it is `form` before the rounding, and `rounded` after.

    `lacks` names what the original's neurons do and Loihi's cannot, if anything.
    """

    layer: Layer
    rounding: Rounding
    form: RealLayer
    lacks: str
    rounded: RealLayer


def quantise(original: RealLayer, steps: int, input_unit: int = 1) -> Quantised:
    """`input_unit` is the integer input that stands for 1."""
    real, lacks = loihi_form(original)
    matrix = real.synapse.weights
    if not isinstance(matrix, np.ndarray):
        matrix.sum_duplicates()  # SciPy would otherwise sort `data` later, in place.
    weights = (matrix if isinstance(matrix, np.ndarray) else matrix.data) / input_unit
    loop = np.zeros(0) if real.recurrent is None else real.recurrent
    bias, wander = _constant_bias(real, steps)
    u, v = (MAX_THRESHOLD / max(reach, 1e-9) for reach in _reach(real, bias, steps))
    finest = min(max(u, _COARSEST), _FINEST) if real.spiking else v
    finest = min(finest, _LARGEST_BIAS / max(np.abs(bias).max(), 1e-9))
    fitting = _LARGEST_WEIGHT / max(np.abs(weights).max(initial=0), 1e-9)
    # Dense and Sparse can shift their sum down, and so keep all their bits at a coarser unit.
    shift = 0 if real.synapse.is_conv else min(max(math.ceil(math.log2(fitting / finest)), 0), 14)
    loop_fitting = _LARGEST_WEIGHT / max(np.abs(loop).max(initial=0), 1e-9)
    unit = max(1, int(min(fitting / 2**shift, finest, loop_fitting)))
    whole, whole_loop = _rounded(weights, unit << shift), _rounded(loop, unit)

    du, dv = (np.rint(4096 * (1 - keep)) for keep in (real.keep_u, real.keep_v))
    exponent = min(max(math.ceil(math.log2(max(64 * unit * np.abs(bias).max(), 1) / 4095)), 0), 7)
    mantissa = np.rint(64 * unit * bias / 2**exponent).clip(-4096, 4095)
    vth = unit if real.spiking else NEVER
    subtracts = real.firing is not None and real.firing.subtracts
    neuron = Neuron(
        vth, _brief(du) - 1, _brief(dv), _brief(mantissa), exponent, subtracts=subtracts
    )
    recurrent = None if real.recurrent is None else Dense(whole_loop)
    decays = 1 - np.r_[real.keep_u.ravel(), real.keep_v.ravel()]
    rounding = Rounding(
        layer=real.name,
        unit=unit,
        weight_error=_relative(
            np.r_[whole.ravel() / 2**shift, whole_loop.ravel()] / unit,
            np.r_[weights.ravel(), loop.ravel()],
        ),
        decay_error=_relative(np.r_[du.ravel(), dv.ravel()][decays < 1] / 4096, decays[decays < 1]),
        bias_error=float(np.abs(mantissa * 2**exponent / (64 * unit) - bias).max() + wander),
    )
    delays = _brief(np.broadcast_to(real.delays, real.synapse.shape))
    layer = Layer(_synapse(real.synapse, whole, -shift), neuron, recurrent, delays)
    back = _with_values(matrix, whole * input_unit / (unit << shift))
    rounded = replace(
        real,
        synapse=replace(real.synapse, weights=back, bias=np.zeros(1)),
        keep_u=1 - du / 4096,
        keep_v=1 - dv / 4096,
        drift=mantissa * 2**exponent / (64 * unit),
        recurrent=None if recurrent is None else whole_loop / unit,
    )
    return Quantised(layer, rounding, real, lacks, rounded)


def _constant_bias(real: RealLayer, steps: int) -> tuple[Array, float]:
    """The mean of what a step's bias adds to v, and the most that a step differs from it."""
    bias, keep = real.synapse.bias, real.keep_u
    built = total = np.zeros_like(keep)
    for _ in range(steps if keep.any() and bias.any() else 1):
        built = keep * built + 1
        total = total + built
    mean = total / steps if keep.any() else total
    wander = np.abs(bias) * np.maximum(mean - 1, built - mean)
    return np.broadcast_to(bias * mean + real.drift, real.synapse.shape), float(wander.max())


def _reach(real: RealLayer, bias: Array, steps: int) -> tuple[float, float]:
    """The most that the current and the potential can reach, if no input is above 1."""
    weights = real.synapse.weights
    rows = weights.reshape(len(weights), -1) if real.synapse.is_conv else weights
    total, net = (np.asarray(part.sum(axis=1)) for part in (abs(rows), rows))
    looped = 0 if real.recurrent is None else np.abs(real.recurrent).sum(axis=1).max()
    lasting = [min(steps, 1 / max(1 - keep.max(), 1e-9)) for keep in (real.keep_u, real.keep_v)]
    current = float(((total + np.abs(net)).max() / 2 + looped) * lasting[0])
    return current, float((current + np.abs(bias).max()) * lasting[1])


def _rounded(weights: Array, unit: int) -> Array:
    return np.rint(weights * unit).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)


def _relative(found: Array, wanted: Array) -> float:
    return float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1))


def _brief(values: Array) -> Any:
    """One number if all are equal, or one for each channel if that will do."""
    for brief in (values.flat[0], values[:, :1, :1] if values.ndim == 3 else values):
        if (values == brief).all():
            return brief
    return values


def _synapse(real: LinearMap, weights: Array, exponent: int) -> Synapse:
    if real.is_conv:
        return Conv(weights, real.stride, real.padding, real.dilation, real.groups)
    if isinstance(real.weights, np.ndarray):
        return Dense(weights, exponent)
    return Sparse.from_matrix(_with_values(real.weights, weights), exponent, real.shape)


def _with_values(matrix: Any, values: Array) -> Any:
    if isinstance(matrix, np.ndarray):
        return values
    matrix = matrix.copy()
    matrix.data = values
    return matrix

"""Reads lava-dl's NetX files (`.net`), without torch.

The file's weights are reproduced. Where NetX runs a layer as SLAYER trained it, we give NetX's
integers; where NetX drops or corrupts something, we follow SLAYER.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lava_reject.arguments.arrays import Array, integers, names, numbers
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.imported import (
    DEFAULT_STEPS,
    MOST_BYTES,
    Imported,
    named_encoder,
    naming,
)
from lava_reject.network.matrices import conv_matrix
from lava_reject.network.network import MAX_NEURONS, Layer, Network
from lava_reject.network.neuron import MAX_THRESHOLD, NEVER, NO_CURRENT, Neuron
from lava_reject.network.synapses import Conv, Dense, Pool, Shape, Sparse, Synapse, pair
from lava_reject.storage import hdf5
from lava_reject.storage.files import reading
from lava_reject.storage.hdf5 import Tree
from lava_reject.storage.schemas import VERSIONS, check_version

OURS = "lava_reject"  # The group in which `train` notes what NetX has no place for.
_DIRECT_EXP = 8  # A direct input of 1 arrives as 2^8.
_NO_NEURON = Neuron(NEVER, du=-1, dv=4096)  # NetX sums in u, and shows that in v.
RELAY = Neuron(0)
_LARGE = 2**24
_SCALE = 64  # SLAYER's default: a weight or a threshold of 1 is stored as this.
# With so many bits below one weight, u wraps where SLAYER's own 32-bit products overflow.
_FRACTION_BITS = 4


def read_netx(path: Path, setup: Setup, image_size: Shape | None = None) -> Imported:
    """`image_size` is the data's height and width, for a file that starts with a convolution."""
    with reading(path, "a NetX file"):
        with h5py.File(path, "r") as opened:
            hdf5.check_contents(opened, MOST_BYTES)
            file = hdf5.read_tree(opened)
        if not isinstance(file.get("layer"), dict):
            raise InputError(f"it has no group named 'layer' with layers in it, only {list(file)}.")
        ours = _group(file, OURS) if OURS in file else {}
        check_version("net group", _whole(ours, "format_version", VERSIONS["net group"]))
        if setup.encoder is None and "encoder" in ours:
            setup = replace(setup, encoder=hdf5.text(ours, "encoder"))
        elif setup.encoder is None and _kind(file, 0) == "input" and "neuron" in file["layer"]["0"]:
            setup = replace(setup, encoder="direct-signed")  # As in all of lava-dl's examples.
        chain = _Chain(setup.direct, bool(setup.coarse_input), image_size)
        for number in range(len(file["layer"])):
            kind = _kind(file, number)
            with naming(f"layer/{number} ({kind})"):
                chain.add(kind, file["layer"][str(number)])
        if not chain.layers:
            raise InputError("none of its layers has weights.")
        last = chain.layers[-1].neuron
        network = Network(
            chain.input_shape,
            tuple(chain.layers),
            setup.steps or _whole(file, "simulation/tSample", DEFAULT_STEPS),
            chain.classes,
            named_encoder(setup, 2**chain.input_exp),
            graded=chain.direct,
            training_ids=numbers("training_ids", hdf5.array(ours, "training_ids"))
            if "training_ids" in ours
            else None,
            spiking=last.vth < MAX_THRESHOLD,
            dt=setup.dt,
            class_names=names(hdf5.array(ours, "class_names")) if "class_names" in ours else None,
        )
        return Imported(network, timeless=not ours)


def _kind(file: Tree, number: int) -> str:
    return hdf5.text(file, f"layer/{number}/type")


def _group(parent: Tree, name: str) -> Tree:
    if not isinstance(group := parent[name], dict):
        raise InputError(f"{name} is not a group.")
    return group


class _Chain:
    """The layers so far. A `coarse` first layer rounds direct input down to whole weights."""

    def __init__(self, direct: bool, coarse: bool, image_size: Shape | None) -> None:
        self.direct, self._coarse, self._image_size = direct, coarse, image_size
        self.input_exp = _DIRECT_EXP
        self.layers: list[Layer] = []
        self.input_shape: Shape = ()
        self.shape: Shape = ()
        self.classes: Array | None = None

    def add(self, kind: str, group: Tree) -> None:
        if self.classes is not None:
            raise InputError("it follows an average, which can only be the last layer.")
        if self.layers and self.layers[-1].neuron is _NO_NEURON and kind != "average":
            raise InputError("it follows a layer with no neurons, which sends no spikes.")
        if kind == "input" and not self.shape:
            self._input(group)
        elif kind in ("dense", "dense_rec"):
            self._dense(group, recurrent=kind == "dense_rec")
        elif kind in ("conv", "pool"):
            self._spatial(group, kind)
        elif kind == "average" and self.layers:
            count = math.prod(_shape(group))
            if self.shape[0] % count:
                raise InputError(f"{count} classes do not divide {self.shape[0]} channels.")
            self.classes = np.arange(self.shape[0]) // (self.shape[0] // count)
        elif kind != "flatten":
            raise InputError(
                "this cannot be run here. A file may start with an input, go on with dense, "
                "dense_rec, conv, pool and flatten layers, and end with an average."
            )

    def _start(self, shape: Shape) -> None:
        if math.prod(shape) > MAX_NEURONS:
            raise InputError(f"an input shaped {shape} is past the limit of {MAX_NEURONS:,}.")
        if not self.shape:
            self.shape = self.input_shape = shape

    def _input(self, group: Tree) -> None:
        """Input neurons get `weight` x + `bias`."""
        shape = _shape(group)
        self._start((1, *shape) if len(shape) == 2 else shape)
        if "neuron" in group:
            if self.direct and not self._coarse:
                self.input_exp = _input_exp(group)
            weight, exponent = _mantissas(np.array([_whole(group, "weight", _SCALE)]))
            self._append(group, Sparse.one_to_one(self.shape, weight[0], exponent))
            neuron = self.layers[0].neuron
            if np.any(neuron.bias_mant) and np.any(neuron.du != NO_CURRENT):
                raise InputError("its bias goes through a current, which Loihi's bias does not.")

    def _dense(self, group: Tree, recurrent: bool) -> None:
        outputs = math.prod(_shape(group))
        weights = _weights(group, "weight").reshape(outputs, -1)
        self._start(weights.shape[1:])
        loop = None
        if recurrent:
            loop = Dense(*_mantissas(_weights(group, "weight_rec").reshape(outputs, outputs)))
        delays = _delays(group)
        if delays is not None and delays.size not in (1, outputs):
            each = np.broadcast_to(delays, weights.shape)
            weights, delays = self._delay_inputs(weights, each), None
        self._append(group, Dense(*_mantissas(weights)), loop, delays)

    def _delay_inputs(self, weights: Array, delays: Array) -> Array:
        """Add a relay for each input and each of its delays. Return the weights from those."""
        if self.direct and not self.layers:
            raise InputError("direct input cannot be delayed synapse by synapse.")
        inputs = weights.shape[1]
        relays, relay = np.unique(delays * inputs + np.arange(inputs), return_inverse=True)
        places = np.arange(len(relays))
        copies = Sparse(np.ones_like(places), relays % inputs, places, (len(places),))
        self._push(Layer(copies, RELAY, delays=relays // inputs))
        spread = np.zeros((len(weights), len(relays)), np.int64)
        np.put_along_axis(spread, relay.reshape(weights.shape), weights, axis=1)
        return spread

    def _spatial(self, group: Tree, kind: str) -> None:
        shape, weights = _shape(group), _weights(group, "weight")
        if len(shape) != 3 or weights.ndim < 4:
            raise InputError(f"its shape is {shape}, and that of its weights {weights.shape}.")
        weights = weights.reshape(weights.shape[:4])
        kernel = weights.shape[2:]
        stride, padding, dilation = (
            _sizes(group, name, usual)
            for name, usual in (("stride", 1), ("padding", 0), ("dilation", 1))
        )
        groups = shape[0] if kind == "pool" else _whole(group, "groups", 1)
        if not self.shape:
            spans = (np.array(kernel) - 1) * dilation + 1 - 2 * np.array(padding)
            least = (np.array(shape[1:]) - 1) * stride + spans
            given = np.array(self._image_size or least)
            size = given if ((least <= given) & (given < least + stride)).all() else least
            self._start((weights.shape[1] * groups, *size.tolist()))
        synapse: Synapse
        if kind == "conv":
            synapse = Conv(weights, stride, padding, dilation, groups)
        else:
            synapse = self._pool(weights, shape, stride, padding, dilation)
        if (found := synapse.output_shape(self.shape)) != shape:
            raise InputError(f"its input of {self.shape} gives {found}, but its shape is {shape}.")
        self._append(group, synapse, None, _delays(group))

    def _pool(
        self, weights: Array, shape: Shape, stride: Any, padding: Any, dilation: Any
    ) -> Synapse:
        kernel, weight = weights.shape[2:], int(weights.flat[0])
        each = np.broadcast_to(weights, (shape[0], 1, *kernel))
        plain = Conv(each, stride, padding, dilation, shape[0])
        simple = padding == (0, 0) and dilation == (1, 1)
        if plain.output_shape(self.shape) == shape:
            uniform = simple and weight > 0 and (weights == weight).all()
            return Pool((kernel[0], kernel[1]), stride, weight) if uniform else plain
        # SLAYER pads an image with as many zeros as are left over, and stacks its channels.
        height, width = (size + size % k for size, k in zip(self.shape[1:], kernel, strict=True))
        if not simple or stride != kernel or shape[1:] != (height / kernel[0], width // kernel[1]):
            raise InputError(f"SLAYER's windows mix channels when pooling {self.shape} to {shape}.")
        return Sparse.from_matrix(conv_matrix(each, self.shape, shape, stride), shape=shape)

    def _append(
        self,
        group: Tree,
        synapse: Synapse,
        loop: Dense | None = None,
        delays: Array | None = None,
    ) -> None:
        shape = synapse.output_shape(self.shape)
        neuron, exponent = _neuron(group, shape)
        direct = self.direct and not self.layers
        if direct and not self._coarse:
            neuron, bits = _finer(neuron)
            exponent += bits
            if isinstance(synapse, Conv | Pool):  # These cannot scale their sums down.
                synapse = synapse.as_sparse(self.shape)
        scaled = _shifted(synapse, exponent - self.input_exp * direct)
        layer = Layer(scaled, neuron, loop and replace(loop, weight_exp=loop.weight_exp + exponent))
        delays = None if delays is None else _per_neuron(delays, shape)
        # SLAYER delays a neuron's spikes, and NetX its input: the same, but for a bias or a loop.
        if delays is None or not (loop or (len(shape) == 3 and np.any(neuron.bias_mant))):
            self._push(replace(layer, delays=delays))
        else:
            self._push(layer)
            self._push(Layer(Sparse.one_to_one(shape), RELAY, delays=delays))

    def _push(self, layer: Layer) -> None:
        self.shape = layer.output_shape(self.shape)
        self.layers.append(layer)


def _input_exp(layer: Tree) -> int:
    """SLAYER rounds what its input neurons get to steps of 2 / scale. No file holds the scale."""
    if (vth := _whole(layer, "neuron/vThMant")) < 2 * _SCALE:
        return 5
    if "weight" not in layer:
        raise InputError(
            f"its threshold of {vth} could be {vth / _SCALE:g} at SLAYER's default scale of "
            f"{_SCALE}, or a lower one at a larger scale, and the file does not say. Store the "
            "neurons' scale as the layer's weight, which NetX needs too: "
            "h5py.File(FILE, 'a')['layer/0/weight'] = SCALE."
        )
    return _DIRECT_EXP


def _finer(neuron: Neuron) -> tuple[Neuron, int]:
    """The neurons in units that hold fractions of a weight, and how many bits finer those are."""
    for bits in range(_FRACTION_BITS, 0, -1):
        bias = neuron.bias_mant << (bits - 1)
        if neuron.vth << bits < MAX_THRESHOLD and np.abs(bias).max() < 2**12:
            return replace(neuron, vth=neuron.vth << bits, bias_mant=bias, bias_exp=7), bits
    return neuron, 0


def _neuron(layer: Tree, shape: Shape) -> tuple[Neuron, int]:
    """The neurons, and a power of two by which to multiply their weights."""
    bias = _per_neuron(_weights(layer, "bias"), shape) if "bias" in layer else 0
    if "neuron" not in layer:
        return replace(_NO_NEURON, bias_mant=bias, bias_exp=6) if np.any(bias) else _NO_NEURON, 0
    group = _group(layer, "neuron")
    if (kind := hdf5.text(group, "type")) not in ("CUBA", "LOIHI"):
        raise InputError(f"its neurons are {kind}, and only CUBA ones can be run.")
    if _whole(group, "gradedSpike", 0):
        raise InputError("it sends graded spikes, which Lava's LIF cannot. NetX would send 1s.")
    if (pause := _whole(group, "refDelay", 1)) > 1:
        raise InputError(f"it is refractory for {pause} steps, which Lava's LIF cannot be.")
    # Batch norm divides current and bias by a power of two: raise the threshold, or them.
    vth, norm = _whole(group, "vThMant"), _whole(group, "weight_exp", 0)
    if abs(norm) > 15:
        raise InputError(f"its batch norm's weight_exp of {norm} is not within ±15.")
    raised = 0 if vth >= MAX_THRESHOLD else max(-norm - (vth & -vth or 1).bit_length() + 1, 0)
    vth = min(vth, NEVER) if vth >= MAX_THRESHOLD else int(vth * 2.0 ** (norm + raised))
    du, dv = (_per_neuron(_weights(group, name), shape) for name in ("iDecay", "vDecay"))
    neuron = Neuron(vth, du - 1, dv, bias * 2**raised, 6 * bool(np.any(bias)))
    return neuron, raised + _whole(group, "wgtExp", 0)


def _shifted(synapse: Synapse, exponent: int) -> Synapse:
    if isinstance(synapse, Dense | Sparse):
        return replace(synapse, weight_exp=synapse.weight_exp + exponent)
    if exponent < 0:
        raise InputError("Lava's Conv cannot scale its sum down, as a negative wgtExp needs.")
    if isinstance(synapse, Pool):
        return replace(synapse, weight=synapse.weight << min(exponent, 16))
    return replace(synapse, weights=synapse.weights.astype(np.int64) << min(exponent, 16))


def _mantissas(weights: Array) -> tuple[Array, int]:
    """Weights within Lava's range, and the exponent that restores them."""
    exponent = 0
    while weights.max() > 255 or weights.min() < (-256 if weights.max() > 0 else -255):
        if (weights & 1).any():
            raise InputError("its weights need more bits than Lava's synapses have.")
        weights, exponent = weights >> 1, exponent + 1
    return weights, exponent


def _per_neuron(values: Array, shape: Shape) -> Array:
    """One value, one for each channel, or one for each neuron."""
    if values.size in (1, shape[0]):
        return values.reshape(-1, *[1] * (len(shape) - 1))
    # NetX takes a whole image of values in Lava's order.
    return values.T if values.shape == shape[::-1] else values.reshape(shape)


def _weights(group: Tree, name: str) -> Array:
    if hdf5.entry(group, f"{name}/imag") is not None:
        raise InputError("its weights are complex, and only CUBA layers can be run.")
    return _integers(group, name, -_LARGE, _LARGE)


def _integers(group: Tree, name: str, low: int, high: int) -> Array:
    if not (values := integers(name, hdf5.array(group, name), low, high, np.int64)).size:
        raise InputError(f"{name} is empty.")
    return values


def _delays(group: Tree) -> Array | None:
    return _weights(group, "delay") if "delay" in group else None


def _whole(group: Tree, name: str, usual: int | None = None) -> int:
    if usual is not None and hdf5.entry(group, name) is None:
        return usual
    values = np.unique(_weights(group, name))
    if len(values) != 1:
        raise InputError(f"{name} must be one number for the whole layer; it has {len(values)}.")
    return int(values[0])


def _sizes(group: Tree, name: str, usual: int) -> tuple[int, int]:
    values = _integers(group, name, usual, _LARGE).ravel().tolist() if name in group else [usual]
    return pair(values[0] if len(values) == 1 else (values[0], values[1]))


def _shape(group: Tree) -> Shape:
    return tuple(_integers(group, "shape", 1, MAX_NEURONS).ravel().tolist())

"""A network expanded to Lava's stock fixed-point processes: the graph that goes on a chip."""

import math
from typing import Any

import numpy as np
from lava.proc.conv.models import PyConvModelFixed
from lava.proc.conv.process import Conv as LavaConv
from lava.proc.dense.models import PyDenseModelBitAcc
from lava.proc.dense.process import Dense as LavaDense
from lava.proc.lif.models import PyLifResetModelBitAcc
from lava.proc.lif.process import LIFReset
from lava.proc.sparse.models import PySparseModelBitAcc
from lava.proc.sparse.process import Sparse as LavaSparse
from scipy.sparse import csr_matrix, identity

from lava_reject.arrays import Array
from lava_reject.errors import InputError
from lava_reject.network import Conv, Dense, Network, Neuron, Pool
from lava_reject.network.latch import INHIBITION_EXP, inhibitions
from lava_reject.network.synapses import Shape, Synapse, loihi_encoding, pair

_MODELS = {
    LavaConv: PyConvModelFixed,
    LavaDense: PyDenseModelBitAcc,
    LavaSparse: PySparseModelBitAcc,
    LIFReset: PyLifResetModelBitAcc,
}


class StockNetwork:
    """Conv, Dense, Sparse and LIFReset processes, fed from `frames`, a port of flat frames.

    Lava keeps images as (width, height, channels), the reverse of ours. Each layer is reset as a
    sample's first frame reaches it, every `interval` steps. `readout` is the last LIFReset, and
    `models` has the fixed-point model of each process.
    """

    def __init__(self, network: Network, frames: Any, inputs: Array | None = None) -> None:
        self.interval = reset_interval(network)
        self.delay = len(network.layers)
        self.models: dict[Any, type] = {}
        latches = inhibitions(network, inputs)
        spikes = _from_flat(frames, network.input_shape)
        for number, layer in enumerate(network.layers):
            before, shape = network.shapes[number : number + 2]
            self._hidden = spikes
            bits = 16 if network.graded and number == 0 else 0
            synapse = self._add(_synapse(layer.synapse, before, bits))
            self.readout = self._add(_neurons(layer.neuron, shape, self.interval, number + 2))
            _link(spikes, synapse.s_in)
            _link(synapse.a_out, self.readout.a_in)
            spikes = self.readout.s_out
            if number in latches:
                weights = -latches[number] * identity(math.prod(shape), np.int32, "csr")
                latch = self._add(LavaSparse(weights=weights, weight_exp=INHIBITION_EXP))
                _link(spikes, latch.s_in)
                _link(latch.a_out, self.readout.a_in)

    def features(self) -> Any:
        """A new port of the flat spikes that enter the last synapse. It must be connected."""
        return _to_flat(self._hidden)

    @property
    def axes(self) -> tuple[int, ...]:
        """The transposition that puts the readout's channels first."""
        return tuple(reversed(range(len(self.readout.v.shape))))

    def _add(self, process: Any) -> Any:
        self.models[process] = _MODELS[type(process)]
        return process


def reset_interval(network: Network) -> int:
    """A power of two, as the chip requires. A fire-once neuron's last inhibition needs a blank."""
    steps = network.steps + any(layer.neuron.fire_once for layer in network.layers)
    return 1 << (steps - 1).bit_length()


def _link(source: Any, target: Any) -> None:
    (source if source.shape == target.shape else source.reshape(target.shape)).connect(target)


def _from_flat(port: Any, shape: Shape) -> Any:
    return port if len(shape) == 1 else port.reshape(shape).transpose()


def _to_flat(port: Any) -> Any:
    return port if len(port.shape) == 1 else port.transpose().flatten()


def _lava_order(shape: Shape) -> Array:
    """Our flat index of each neuron, listed in Lava's order."""
    return np.arange(math.prod(shape)).reshape(shape).T.ravel()


def _neurons(neuron: Neuron, shape: Shape, interval: int, offset: int) -> Any:
    return LIFReset(
        shape=shape[::-1],
        du=int(neuron.du),
        dv=int(neuron.dv),
        vth=int(neuron.vth),
        bias_mant=np.broadcast_to(neuron.bias_mant, shape).T,
        bias_exp=int(neuron.bias_exp),
        reset_interval=interval,
        reset_offset=offset % interval,
    )


def _synapse(synapse: Synapse, before: Shape, bits: int) -> Any:
    if isinstance(synapse, Conv):
        if synapse.groups > 127 or max(synapse.weights.shape[2:]) > 127:
            raise InputError("Lava's Conv holds its groups and kernel size in 8 bits: 127 at most.")
        return LavaConv(
            weight=synapse.weights.transpose(0, 3, 2, 1)[:, ::-1, ::-1].astype(np.int32),
            input_shape=before[::-1],
            stride=pair(synapse.stride)[::-1],
            padding=pair(synapse.padding)[::-1],
            dilation=pair(synapse.dilation)[::-1],
            groups=synapse.groups,
            num_message_bits=bits,
        )
    if isinstance(synapse, Pool):
        synapse = synapse.as_sparse(before)
    weights, exponent = loihi_encoding(synapse.weights.astype(np.int32), synapse.weight_exp)
    options = {"weight_exp": exponent, "num_message_bits": bits}
    if isinstance(synapse, Dense):
        return LavaDense(weights=weights[:, _lava_order(before)], **options)
    size = (math.prod(synapse.shape), math.prod(before))
    matrix = csr_matrix((weights, (synapse.targets, synapse.sources)), size)
    return LavaSparse(weights=matrix[_lava_order(synapse.shape)][:, _lava_order(before)], **options)

"""A network expanded to Lava's stock fixed-point processes: the graph that goes on a chip."""

import math
from typing import Any

import numpy as np
from lava.proc.conv.models import PyConvModelFixed
from lava.proc.conv.process import Conv as LavaConv
from lava.proc.dense.models import PyDelayDenseModelBitAcc, PyDenseModelBitAcc
from lava.proc.dense.process import DelayDense
from lava.proc.dense.process import Dense as LavaDense
from lava.proc.io.reset import PyResetFixed, Reset
from lava.proc.lif.models import PyLifResetModelBitAcc
from lava.proc.lif.process import LIFReset
from lava.proc.sparse.models import PyDelaySparseModelBitAcc, PySparseModelBitAcc
from lava.proc.sparse.process import DelaySparse
from lava.proc.sparse.process import Sparse as LavaSparse
from scipy.sparse import csr_matrix, identity

from lava_reject.arrays import Array
from lava_reject.errors import InputError
from lava_reject.network import Conv, Dense, Network, Neuron, Pool
from lava_reject.network.latch import INHIBITION_EXP, inhibitions
from lava_reject.network.network import INTEGRATOR
from lava_reject.network.synapses import Shape, Synapse, loihi_encoding, pair

_MODELS = {
    LavaConv: PyConvModelFixed,
    LavaDense: PyDenseModelBitAcc,
    LavaSparse: PySparseModelBitAcc,
    DelayDense: PyDelayDenseModelBitAcc,
    DelaySparse: PyDelaySparseModelBitAcc,
    Reset: PyResetFixed,
    LIFReset: PyLifResetModelBitAcc,
}


class StockNetwork:
    """Conv, Dense, Sparse and LIFReset processes, fed from `frames`, a port of flat frames.

    Lava keeps images as (width, height, channels), the reverse of ours. Each layer is reset as a
    sample's first frame reaches it, every `interval` steps. `readout` is the LIFReset to probe,
    `neurons` has each layer's own, and `models` the fixed-point model of each process.

    A reset leaves delayed and recurrent spikes in the synapses, so those are cleared from the host.
    """

    def __init__(self, network: Network, frames: Any, inputs: Array | None = None) -> None:
        self.interval = reset_interval(network)
        self.delay = len(network.layers)
        self.models: dict[Any, type] = {}
        self.neurons: list[Any] = []
        latches = inhibitions(network, inputs)
        spikes = _from_flat(frames, network.input_shape)
        for number, layer in enumerate(network.layers):
            before, shape = network.shapes[number : number + 2]
            self._hidden = spikes
            bits = 16 if network.graded and number == 0 else 0
            synapse = self._add(_synapse(layer.synapse, before, bits, layer.delays))
            self.readout = self._add(neurons_of(layer.neuron, shape, self.interval, number + 2))
            self.neurons.append(self.readout)
            _link(spikes, synapse.s_in)
            _link(synapse.a_out, self.readout.a_in)
            spikes = self.readout.s_out
            if layer.delays is not None:
                self._clear(synapse, number)
            if layer.recurrent is not None:
                loop = self._add(_synapse(layer.recurrent, shape, 0))
                _link(spikes, loop.s_in)
                _link(loop.a_out, self.readout.a_in)
                self._clear(loop, number + 1)
            if number in latches:
                weights = -latches[number] * identity(math.prod(shape), np.int32, "csr")
                latch = self._add(LavaSparse(weights=weights, weight_exp=INHIBITION_EXP))
                _link(spikes, latch.s_in)
                _link(latch.a_out, self.readout.a_in)
        if network.spiking:
            self.readout = self._add(neurons_of(INTEGRATOR, shape, self.interval, self.delay + 1))
            _link(synapse.a_out, self.readout.a_in)

    def votes(self) -> Any:
        """A new port of the last layer's flat spikes. It must be connected."""
        return flat(self.neurons[-1].s_out)

    def features(self) -> Any:
        """A new port of the flat spikes that enter the last synapse. It must be connected."""
        return flat(self._hidden)

    @property
    def axes(self) -> tuple[int, ...]:
        """The transposition that puts the readout's channels first."""
        return tuple(reversed(range(len(self.readout.v.shape))))

    def _clear(self, synapse: Any, after: int) -> None:
        """Empty its buffer at the end of step `after` of each sample."""
        self._add(Reset(interval=self.interval, offset=after - 1)).connect_var(synapse.a_buff)

    def _add(self, process: Any) -> Any:
        self.models[process] = _MODELS[type(process)]
        return process


def reset_interval(network: Network) -> int:
    """A power of two, as the chip requires. Fire-once and delayed layers need a blank step."""
    blank = any(layer.neuron.fire_once or layer.delays is not None for layer in network.layers)
    steps = network.steps + blank
    return 1 << (steps - 1).bit_length()


def _link(source: Any, target: Any) -> None:
    (source if source.shape == target.shape else source.reshape(target.shape)).connect(target)


def _from_flat(port: Any, shape: Shape) -> Any:
    return port if len(shape) == 1 else port.reshape(shape).transpose()


def flat(port: Any) -> Any:
    """A port in Lava's order, flattened in ours."""
    return port if len(port.shape) == 1 else port.transpose().flatten()


def _lava_order(shape: Shape) -> Array:
    """Our flat index of each neuron, listed in Lava's order."""
    return np.arange(math.prod(shape)).reshape(shape).T.ravel()


def neurons_of(neuron: Neuron, shape: Shape, interval: int, offset: int) -> Any:
    """A LIFReset for a layer of our `shape`."""
    return LIFReset(
        shape=shape[::-1],
        du=np.broadcast_to(neuron.du, shape).T if np.ndim(neuron.du) else neuron.du,
        dv=np.broadcast_to(neuron.dv, shape).T if np.ndim(neuron.dv) else neuron.dv,
        vth=int(neuron.vth),
        bias_mant=np.broadcast_to(neuron.bias_mant, shape).T,
        bias_exp=int(neuron.bias_exp),
        reset_interval=interval,
        reset_offset=offset % interval,
    )


def _synapse(synapse: Synapse, before: Shape, bits: int, delays: Array | None = None) -> Any:
    if isinstance(synapse, Conv) and delays is None:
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
    if isinstance(synapse, Pool | Conv):
        synapse = synapse.as_sparse(before)
    weights, exponent, width = loihi_encoding(synapse.weights.astype(np.int32), synapse.weight_exp)
    options = {"weight_exp": exponent, "num_weight_bits": width, "num_message_bits": bits}
    shape = synapse.output_shape(before)
    lags = np.broadcast_to(0 if delays is None else delays, shape).T.ravel().astype(int)
    if isinstance(synapse, Dense):
        weights = weights[:, _lava_order(before)]
        if delays is None:
            return LavaDense(weights=weights, **options)
        return DelayDense(
            weights=weights, delays=lags[:, None].repeat(weights.shape[1], 1), **options
        )
    size = (math.prod(shape), math.prod(before))
    matrix = csr_matrix((weights, (synapse.targets, synapse.sources)), size)
    matrix = matrix[_lava_order(shape)][:, _lava_order(before)]
    matrix.eliminate_zeros()
    if delays is None or not matrix.nnz:
        return LavaSparse(weights=matrix, **options)
    each = (lags.repeat(np.diff(matrix.indptr)), matrix.indices.copy(), matrix.indptr.copy())
    return DelaySparse(weights=matrix, delays=csr_matrix(each, size), **options)

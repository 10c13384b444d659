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

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.hardware.chip_form import reset_interval, takes_images
from lava_reject.hardware.subtraction import check_reset
from lava_reject.network import Conv, Dense, Network, Neuron, Pool
from lava_reject.network.inhibition import INHIBITION_EXP, inhibitions
from lava_reject.network.network import INTEGRATOR
from lava_reject.network.synapses import Shape, Synapse, loihi_encoding, pair
from lava_reject.processes.links import Link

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
    """Conv, Dense, Sparse and LIFReset processes that run a network.

    Lava keeps images as (width, height, channels), the reverse of ours. Each layer is reset as a
    sample's first frame reaches it, every `interval` steps. `readout` is the LIFReset to probe,
    `neurons` has each layer's own, and `models` the fixed-point model of each process.

    A reset leaves delayed and recurrent spikes in the synapses. On a CPU those are cleared from the
    host. A chip's `link` flushes them with blank steps instead, and so starts samples less often.

    Args:
        network: The network. Its neurons must reset to zero.
        frames: The port that sends a flat frame a step, such as a `Source`'s `s_out`. Into a
            convolution it may send (width, height, channels), and on a chip it must: Lava does
            not reshape what goes to Intel's adapters.
        inputs: The samples to come, from which fire-once layers get their self-inhibition.
            Without them, each input line is taken to spike once at most.
        link: How the host reaches the processes; by default, on the CPU.

    Example:
        source = Source(network, inputs, interval=32)
        body = StockNetwork(network, source.s_out, inputs)
        probe = Probe.of(network, interval=body.interval, delay=body.delay, features=False)
        probe.watch(body.readout.v, body.axes)
    """

    def __init__(
        self, network: Network, frames: Any, inputs: Array | None = None, link: Link | None = None
    ) -> None:
        check_reset(network)
        self._link = link = link or Link()
        self.interval, self._reset = link.interval(network), reset_interval(network)
        self.delay, self._steps = len(network.layers), network.steps
        self.models, self.neurons = link.models, list[Any]()
        inhibited = inhibitions(network, inputs)
        bits, to_conv = 16 * network.graded, takes_images(network)
        self._input = spikes = frames
        if to_conv and len(frames.shape) == 1:
            spikes = to_lava_order(frames, network.input_shape)
        spikes = link.inward(spikes, bits, to_conv)
        for number, layer in enumerate(network.layers):
            before, shape = network.shapes[number : number + 2]
            lines = _lava_order(before) if number else np.arange(math.prod(before))
            synapse = self._add(
                _synapse(layer.synapse, before, lines, 0 if number else bits, layer.delays)
            )
            _join(spikes, synapse.s_in)
            self.readout = self._neurons(layer.neuron, shape, synapse)
            spikes = self.readout.s_out
            if layer.delays is not None:
                self._clear(synapse, number)
            if layer.recurrent is not None:
                loop = _synapse(layer.recurrent, shape, _lava_order(shape), 0)
                self._clear(self._loop(loop), number + 1)
            if number in inhibited:
                weights = -inhibited[number] * identity(math.prod(shape), np.int32, "csr")
                self._loop(LavaSparse(weights=weights, weight_exp=INHIBITION_EXP))
            self.neurons.append(self.readout)
        if network.spiking:
            self.readout = self._neurons(INTEGRATOR, shape, synapse)

    def spikes(self, layer: int) -> Any:
        """A new port of a layer's flat spikes. It must be connected."""
        return flat(self._link.outward(self.neurons[layer].s_out))

    def features(self) -> Any:
        """The same, for the spikes that enter the last synapse."""
        return self.spikes(-2) if self.delay > 1 else flat(self._input)

    def reader(self, every_step: bool = True) -> Any:
        """A process to read `readout.v`: in every step, or only in each sample's last."""
        interval = 1 if every_step else self.interval
        return self._link.reader(
            self.readout.v, interval, (self.delay + self._steps - 1) % interval
        )

    @property
    def axes(self) -> tuple[int, ...]:
        """The transposition that puts the readout's channels first."""
        return tuple(reversed(range(len(self.readout.v.shape))))

    @property
    def _layer(self) -> int:
        """The one that is being built, from 1."""
        return min(len(self.neurons) + 1, self.delay)

    def _neurons(self, neuron: Neuron, shape: Shape, synapse: Any) -> Any:
        neurons = self._add(
            neurons_of(self._link.neuron(neuron), shape, self._reset, self._layer + 1)
        )
        _join(synapse.a_out, neurons.a_in)
        return neurons

    def _loop(self, synapse: Any) -> Any:
        _join(self.readout.s_out, self._add(synapse).s_in)
        _join(synapse.a_out, self.readout.a_in)
        return synapse

    def _clear(self, synapse: Any, after: int) -> None:
        """Empty its buffer at the end of step `after` of each sample."""
        if not self._link.on_chip:
            self._add(Reset(interval=self.interval, offset=after - 1)).connect_var(synapse.a_buff)

    def _add(self, process: Any) -> Any:
        self._link.place(process, _MODELS[type(process)], self._layer)
        return process


def _join(source: Any, target: Any) -> None:
    (source if source.shape == target.shape else source.reshape(target.shape)).connect(target)


def to_lava_order(port: Any, shape: Shape) -> Any:
    """A flat port in our order, shaped in Lava's."""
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


def _synapse(
    synapse: Synapse, before: Shape, lines: Array, bits: int, delays: Array | None = None
) -> Any:
    """Lava's process. `lines` has our flat index of each input, in the order in which it comes."""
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
        weights = weights[:, lines]
        if delays is None:
            return LavaDense(weights=weights, **options)
        return DelayDense(
            weights=weights, delays=lags[:, None].repeat(weights.shape[1], 1), **options
        )
    size = (math.prod(shape), math.prod(before))
    matrix = csr_matrix((weights, (synapse.targets, synapse.sources)), size)
    matrix = matrix[_lava_order(shape)][:, lines]
    matrix.eliminate_zeros()
    if delays is None or not matrix.nnz:
        return LavaSparse(weights=matrix, **options)
    each = (lags.repeat(np.diff(matrix.indptr)), matrix.indices.copy(), matrix.indptr.copy())
    return DelaySparse(weights=matrix, delays=csr_matrix(each, size), **options)

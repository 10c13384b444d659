"""A network in real numbers, as another framework trained it, and its simulation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class RealLayer:
    """Each step, with parameters shaped as the layer::

    u = keep_u u + synapse(input) + recurrent (its own last spikes)
    v = keep_v v + u + drift
    if it is spiking: spike if v > 1, and then v = 0
    """

    name: str
    synapse: LinearMap
    keep_u: Array
    keep_v: Array
    drift: Array
    spiking: bool
    recurrent: Array | None = None

    @cached_property
    def tables(self) -> tuple[Array, Array, Array, Array]:
        """What `_step_through` reads. A row of the matrix is an input, or one of its own spikes."""
        from scipy.sparse import csr_matrix, vstack

        loop = [] if self.recurrent is None else [csr_matrix(self.recurrent.T)]
        matrix = vstack([csr_matrix(self.synapse.matrix.T), *loop]).tocsr()
        each = (self.keep_u, self.keep_v, self.synapse.bias, self.drift)
        flat = np.array([np.broadcast_to(part, self.synapse.shape).ravel() for part in each])
        starts, targets = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
        return starts, targets, matrix.data.astype(np.float32), flat.astype(np.float32)


@dataclass(frozen=True, eq=False)
class RealNetwork:
    """`input_unit` is the integer network's input for a real input of 1."""

    layers: tuple[RealLayer, ...]
    input_unit: int = 1

    def label(self, frames: Array, integrator: bool) -> int:
        """The label of one sample's integer frames: its own, or that of a silent integrator."""
        signal = frames.reshape(len(frames), -1).astype(np.float32) / np.float32(self.input_unit)
        for layer in self.layers:
            before = signal
            signal, v = _step_through(signal, *layer.tables, layer.spiking)
        if integrator:
            return int(np.argmax(layer.synapse.matrix @ before.sum(axis=0)))
        return int(np.argmax(signal.sum(axis=0) if layer.spiking else v))


@kernel
def _step_through(
    inputs: Array, starts: Array, targets: Array, weights: Array, parameters: Array, spiking: bool
) -> tuple[Array, Array]:
    keep_u, keep_v, bias, drift = parameters[0], parameters[1], parameters[2], parameters[3]
    steps, lines = inputs.shape
    spikes = np.zeros((steps, len(bias)), np.float32)
    u, v = np.zeros(len(bias), np.float32), np.zeros(len(bias), np.float32)
    for step in range(steps):
        for neuron in range(len(u)):
            u[neuron] = keep_u[neuron] * u[neuron] + bias[neuron]
        for line in range(len(starts) - 1 if step else lines):
            value = inputs[step, line] if line < lines else spikes[step - 1, line - lines]
            if value:
                for synapse in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
                    u[targets[synapse]] += value * weights[synapse]
        for neuron in range(len(u)):
            level = keep_v[neuron] * v[neuron] + u[neuron] + drift[neuron]
            fires = spiking and level > 1
            spikes[step, neuron], v[neuron] = fires, 0 if fires else level
    return spikes, v

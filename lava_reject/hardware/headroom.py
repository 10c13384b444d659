"""How near each layer's 24-bit state comes to overflowing: at worst, and on data."""

from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine import Simulator
from lava_reject.network import Network
from lava_reject.network.neuron import MAX_THRESHOLD
from lava_reject.network.synapses import extremes
from lava_reject.runtime.parallel import in_threads
from lava_reject.runtime.progress import progress

LIMIT = 64 * MAX_THRESHOLD


class Peaks(NamedTuple):
    """The largest sizes of a layer's u, which wraps, and v, which saturates."""

    u: float
    v: float

    @property
    def headroom(self) -> float:
        """How many times larger they could be."""
        return LIMIT / max(*self, 64)


def worst_peaks(network: Network, largest_input: int | None) -> list[Peaks]:
    """Bounds for each layer and for a spiking readout's integrator, if no input is larger.

    A hidden neuron's v can always sink until it saturates, which the engine does as the chip does.
    So there only its rise counts.
    """
    once = network.spikes_once
    size = (largest_input or getattr(network.encoder, "gain", 1)) if network.graded else 1
    peaks, steps = [], network.steps
    for layer, before, shape in zip(
        network.layers, network.shapes, network.shapes[1:], strict=False
    ):
        neuron, ends = layer.neuron, extremes(layer.synapse, before)
        fed = 64 * size * (sum(ends) if size > 1 else max(ends))
        looped = 0 if layer.recurrent is None else 64 * max(extremes(layer.recurrent, shape))
        lasts_u, lasts_v = (_lasting(d, steps) for d in (np.min(neuron.du) + 1, np.min(neuron.dv)))
        bias = int(np.abs(neuron.bias_mant).max()) << neuron.bias_exp
        u = fed * (1 if once else lasts_u) + looped * lasts_u
        v = fed * lasts_u * (1 if once else lasts_v) + (looped * lasts_u + bias) * lasts_v
        if neuron.vth < MAX_THRESHOLD and not neuron.subtracts:
            v = min(v, 64 * neuron.vth + u + bias)
        peaks.append(Peaks(u, v))
        integrated = Peaks(fed, fed * (1 if once else steps))
        once, size = neuron.fire_once, 1
    return [*peaks, integrated] if network.spiking else peaks


def _lasting(decay: float, steps: int) -> float:
    return float(((1 - decay / 4096) ** np.arange(steps)).sum())


def observed_peaks(simulator: Simulator, inputs: Array) -> tuple[list[Peaks], int]:
    """The same on prepared inputs, and the size of their largest graded value."""
    network = simulator.network

    def measure(rows: slice) -> tuple[Array, int, int]:
        spikes = network.encode(inputs[rows])
        return (
            simulator.peaks(spikes),
            int(np.abs(spikes.values).max(initial=1)),
            len(spikes.starts),
        )

    most, largest = np.zeros((1, 3), np.int64), 1
    with progress("Measuring", len(inputs)) as advance:
        for peaks, value, count in in_threads(measure, simulator.batches(len(inputs))):
            most, largest = np.maximum(most, peaks), max(largest, value)
            advance(count)
    found = [Peaks(u, rise) for u, rise, _ in most.tolist()]
    found[-1] = Peaks(found[-1].u, int(most[-1, 1:].max()))
    return found, largest

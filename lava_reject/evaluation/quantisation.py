"""What it cost to turn a float network into Loihi's integers."""

from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.backends.network_job import NetworkJob
from lava_reject.importers.quantise import Rounding
from lava_reject.network.matrices import MAX_SYNAPSES
from lava_reject.runtime.parallel import in_threads

_OPERATIONS = 2**30  # By default, about a second's worth of rows are compared.
_FEWEST, _MOST = 16, 2000


@dataclass(frozen=True)
class Quantisation:
    """`agreement` is the share of `rows` evenly spaced samples on which the float network gives
    the integer one's label. The accuracies are on those samples, where they have labels.
    """

    layers: tuple[Rounding, ...]
    rows: int = 0
    agreement: float | None = None
    float_accuracy: float | None = None
    integer_accuracy: float | None = None


def quantisation(job: NetworkJob, predicted: Array, rows: int | None) -> Quantisation | None:
    """Run the float original, if there is one, on `rows` of the samples that gave `predicted`."""
    network, original = job.simulator.network, job.source.original
    if original is None:
        return None
    if rows is None:
        operations = job.simulator.simulate(job.inputs[:4]).operations
        assert operations is not None
        work = operations.sum(axis=1).mean() + network.steps * len(job.simulator.program.bias)
        rows = int(np.clip(_OPERATIONS // work, _FEWEST, _MOST))
    check_integer("float_rows", rows, 0)
    if not rows or any(layer.synapse.synapses > MAX_SYNAPSES for layer in original.layers):
        return Quantisation(job.source.roundings)
    chosen = np.unique(np.linspace(0, len(predicted) - 1, min(rows, len(predicted))).astype(int))

    def label(row: int) -> int:
        frames = network.frames(job.inputs[row : row + 1])[0]
        return original.label(frames, integrator=network.integrates and original.layers[-1].spiking)

    real = np.array([label(chosen[0]), *in_threads(label, chosen[1:])])
    labels = job.data.labels
    accuracies = [
        None if labels is None else float((given == labels[chosen]).mean())
        for given in (real, predicted[chosen])
    ]
    agreement = float((real == predicted[chosen]).mean())
    return Quantisation(job.source.roundings, len(chosen), agreement, *accuracies)

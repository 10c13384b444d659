"""What it costs to turn a float network into Loihi's integers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lava_reject.backends.floating.backend import FloatBackend
from lava_reject.backends.integer import IntegerBackend
from lava_reject.backends.job import Job
from lava_reject.backends.misreading import predict
from lava_reject.backends.network_job import NetworkJob
from lava_reject.backends.readings import spread_rows
from lava_reject.errors import InputError
from lava_reject.importers.imported import Imported
from lava_reject.importers.quantise import Rounding
from lava_reject.importers.real import RealLayer

_OPERATIONS = 2**30  # By default, about a second's worth of rows are compared.
_FEWEST, _MOST = 100, 2000
_MOST_ACCURACY, _MOST_ANSWERS = 0.02, 0.1  # The losses at which `record` stops.
_CHANCE = 2  # So many samples can fall either way, and show no loss.


@dataclass(frozen=True)
class Quantisation:
    """`agreement` is the fraction of `rows` evenly spaced samples on which the target `float` gives
    the integer network's label. The accuracies are on those samples, where they have labels.

    Both run our reading of the file, so this says nothing about whether that reading is right.
    """

    layers: tuple[Rounding, ...]
    rows: int = 0
    agreement: float | None = None
    float_accuracy: float | None = None
    integer_accuracy: float | None = None


def quantisation(job: Job, rows: int | None, accept_loss: bool) -> Quantisation | None:
    """Compare a quantised network with its original on some `rows`, and refuse a large loss."""
    if not isinstance(job, NetworkJob) or not job.source.original or job.source.setup.floating:
        return None
    network, roundings = job.simulator.network, tuple(q.rounding for q in job.source.quantised)
    if rows == 0:
        return Quantisation(roundings)
    chosen = spread_rows(len(job.data), rows or _affordable(job))
    inputs = job.inputs if len(chosen) == len(job.data) else job.inputs[chosen]
    whole = predict(IntegerBackend(job.simulator), inputs)
    real = predict(FloatBackend(network, job.source.original), inputs)
    labels = None if job.data.labels is None else np.asarray(job.data.labels)[chosen]
    accuracies = [None if labels is None else float((y == labels).mean()) for y in (real, whole)]
    cost = Quantisation(roundings, len(chosen), float((real == whole).mean()), *accuracies)
    truth, most = (real, _MOST_ANSWERS) if labels is None else (labels, _MOST_ACCURACY)
    lost = (real == truth).sum() - (whole == truth).sum()
    if accept_loss or lost <= max(most * len(chosen), _CHANCE):
        return cost

    def right(layers: tuple[RealLayer, ...]) -> int:
        return int((predict(FloatBackend(network, layers), inputs) == truth).sum())

    alone, cause = max(_losses(job.source, right))
    finding = f"changes {lost / len(chosen):.1%} of the answers that it gives"
    if labels is not None:
        finding = f"gets {cost.integer_accuracy:.1%} right, against {cost.float_accuracy:.1%}"
    raise InputError(
        f"In Loihi's integers the network {finding} in floats, on {len(chosen):,} samples. The "
        f"costliest change, which alone loses {alone} of them, is that {cause}. "
        "Pass --target float to run it unquantised, or --accept-loss to go on."
    )


def _affordable(job: NetworkJob) -> int:
    operations = job.simulator.simulate(job.inputs[:4]).operations
    assert operations is not None
    neurons = job.simulator.network.steps * len(job.simulator.program.bias)
    return int(np.clip(_OPERATIONS // (operations.sum(axis=1).mean() + neurons), _FEWEST, _MOST))


def _losses(
    source: Imported, right: Callable[[tuple[RealLayer, ...]], int]
) -> Iterator[tuple[int, str]]:
    """How many `right` answers each change to one layer costs, and that change in words."""
    layers, usual = source.original, right(source.original)
    for number, part in enumerate(source.quantised):
        node, before, after = f"node {part.form.name!r}", layers[:number], layers[number + 1 :]
        formed = right((*before, part.form, *after)) if part.lacks else usual
        if part.lacks:
            yield usual - formed, f"{node} does without {part.lacks}"
        rounded = right((*before, part.rounded, *after))
        yield formed - rounded, f"{node} has its weights, decays and bias rounded"

"""Signs that a network did not get the input that it was trained on, with the likely causes."""

from collections.abc import Iterator

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.job import Job
from lava_reject.backends.network_job import NetworkJob
from lava_reject.network.neuron import MAX_THRESHOLD

_GLANCE = 16
_FEWEST = 10  # Fewer labels say nothing about chance.
_SATURATED = 0.95  # The share of a layer's neurons and steps that spike.


def diagnose(job: Job, predicted: Array) -> tuple[str, ...]:
    """A remark on `predicted` labels that are at chance, and on a silent or saturated layer."""
    if not isinstance(job, NetworkJob):
        causes = "other transforms, encoding or steps than in training; a population code"
        return tuple(_at_chance(job, predicted, causes))
    images = job.simulator.network.takes_as_images(job.inputs)
    causes = (
        "another --encoder or --pixel-max than in training; images that are inverted, "
        "transposed or normalised differently"
        if images
        else "other --steps, --dt or --time-unit than in training; swapped polarities, or x "
        "and y (--swap-xy)"
    )
    return (*_at_chance(job, predicted, causes), *_stuck_layers(job, images))


def _at_chance(job: Job, predicted: Array, causes: str) -> Iterator[str]:
    labels, classes = job.data.labels, job.spec.classes
    if labels is None or len(labels) < _FEWEST:
        return
    given, answered = (np.bincount(y, minlength=classes) / len(y) for y in (labels, predicted))
    chance = given @ answered if given.max() < 1 else 1 / classes
    margin = max(0.1 * (1 - chance), 2 * np.sqrt(chance * (1 - chance) / len(labels)))
    if (accuracy := (predicted == labels).mean()) <= min(chance + margin, (1 + chance) / 2):
        yield (
            f"An accuracy of {accuracy:.1%} is about chance ({chance:.1%}) or less. Likely causes: "
            f"classes in another order (--class-names); {causes}; or an untrained network."
        )


def _stuck_layers(job: NetworkJob, images: bool) -> Iterator[str]:
    """Only the first such layer, since it explains those after it."""
    network = job.simulator.network
    rows = np.unique(np.linspace(0, len(job.inputs) - 1, _GLANCE).astype(int))
    batches = job.simulator.batches(len(rows))
    tallies = (job.simulator.spike_totals(network.encode(job.inputs[rows[b]])) for b in batches)
    totals = np.sum([[layer.sum() for layer in batch] for batch in tallies], axis=0)
    inputs = "--encoder or --pixel-max" if images else "--encoder, --sensor or --time-unit"
    for number, layer in enumerate(network.layers if network.spiking else network.layers[:-1], 1):
        rate = totals[number - 1] / (len(rows) * network.steps * np.prod(network.shapes[number]))
        where = (
            f"Layer {number} {{}} in a sample of {len(rows)} rows. Likely causes: inputs that are"
        )
        if rate == 0 and layer.neuron.vth < MAX_THRESHOLD:
            yield (
                f"{where.format('never spikes')} blank or too weak ({inputs}); too few --steps; "
                "or another --dt than in training."
            )
            return
        if rate >= _SATURATED and not layer.neuron.fire_once:
            yield (
                f"{where.format('spikes in nearly every step')} too strong ({inputs}); thresholds "
                "that are too low; or another --dt than in training."
            )
            return

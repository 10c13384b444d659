"""What a probe sees of a batch of samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.setup import Setup
from lava_reject.storage.schemas import stored

ARRAYS = ("potentials", "top_neurons", "features", "operations", "spike_counts", "copies")


@stored("TraceSpec")
@dataclass(frozen=True, eq=False)
class TraceSpec:
    """What all traces of one network have in common."""

    steps: int
    classes: int
    features: int = 0
    # A pooled readout has several neurons per class. These are their classes, and how many of
    # the top-ranked neurons each step keeps.
    neuron_classes: Array | None = None
    ranks: int = 0
    # The potentials, (steps, classes), that no input at all gives. None stands for zeros.
    resting: Array | None = None
    fingerprint: str | None = None
    spiking: bool = False  # Whether the label is the class that spiked most.
    setup: Setup | None = None
    copies: int = 0  # How many shifted copies of each sample were run too.
    class_names: tuple[str, ...] | None = None
    counted: bool = False  # Whether running counts of output spikes stand in for the potentials.

    @property
    def pooled(self) -> bool:
        return self.neuron_classes is not None

    @property
    def shift(self) -> int | None:
        """By how many pixels the copies were moved, if that is known."""
        return self.setup.shift if self.setup else None

    def mismatch(self, other: "TraceSpec") -> str | None:
        """Why traces like `other` cannot be from this network, if they cannot."""
        if self.fingerprint and other.fingerprint and self.fingerprint != other.fingerprint:
            changed = self.setup and other.setup and other.setup.differences(self.setup)
            reason = f"they are from network {other.fingerprint}, not {self.fingerprint}"
            return f"{reason} ({changed})" if changed else reason
        if self.spiking != other.spiking:
            return f"their labels {'do' if other.spiking else 'do not'} come from output spikes"
        if (self.steps, self.classes) != (other.steps, other.classes):
            return (
                f"they have {other.steps} steps and {other.classes} classes, "
                f"not {self.steps} and {self.classes}"
            )
        if self.features and other.features and self.features != other.features:
            return f"they have {other.features} features, not {self.features}"
        return None


@dataclass(frozen=True, eq=False)
class Traces:
    """What the probe saw of a batch of samples. `traces[rows]` takes some, by slice or array.

    Step 0 is the first step at which a sample's first frame reaches the readout.

    Attributes (all but the first two may be None):
        spec: What they have in common.
        potentials: Each class's largest potential, shaped (samples, steps, classes).
        top_neurons: A pooled readout's neurons, highest first, shaped (samples, steps, ranks).
        features: Counts of the spikes that enter the last synapse, shaped (samples, features).
        operations: Synaptic operations, shaped (samples, steps).
        spike_counts: A spiking readout's output spikes so far, shaped like `potentials`.
        copies: Shaped (samples, copies, 3). For each shifted copy: whether it keeps the label, that
            label's lead, and the cosine distance of its features.

    Example:
        >>> traces = Traces(TraceSpec(steps=2, classes=2), np.array([[[2, 1], [2, 5]]]))
        >>> traces.leading(0).tolist(), traces.predicted.tolist()
        ([0], [1])
    """

    spec: TraceSpec
    potentials: Array
    top_neurons: Array | None = None
    features: Array | None = None
    operations: Array | None = None
    spike_counts: Array | None = None
    copies: Array | None = None

    def __len__(self) -> int:
        return len(self.potentials)

    def __repr__(self) -> str:
        arrays = ", ".join(f"{name} {array.shape}" for name, array in self.arrays().items())
        return f"Traces: {arrays}"

    def __getitem__(self, rows: slice | Array) -> "Traces":
        return Traces(self.spec, **{name: array[rows] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        """The per-sample arrays that are present, by name."""
        return {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}

    @classmethod
    def join(cls, parts: Sequence["Traces"]) -> "Traces":
        """The samples of several batches from one network, in order."""
        names = parts[0].arrays()
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(parts[0].spec, **joined)

    @property
    def predicted(self) -> Array:
        """The label, shaped (samples,): the class that leads at the last step."""
        return self.leading(-1)

    def leading(self, step: int | slice) -> Array:
        """The class with most spikes, or else with the top potential. Ties go to the lowest.

        It is shaped (samples,) for one `step`, and (samples, steps) for a slice of them.
        """
        standing = self.potentials if self.spike_counts is None else self.spike_counts
        return standing[:, step].argmax(axis=-1)

    @property
    def silent(self) -> Array:
        """Which samples left the readout exactly as no input would, shaped (samples,)."""
        return self.at_rest(slice(None)).all(axis=1)

    def at_rest(self, step: int | slice) -> Array:
        """Where the readout is as no input would have it, shaped like `leading(step)`."""
        resting = 0 if self.spec.resting is None else self.spec.resting[step]
        return (self.potentials[:, step] == resting).all(axis=-1)

    @property
    def top_classes(self) -> Array:
        """The paper's matrix A, shaped (samples, steps, ranks): each top neuron's class."""
        assert self.spec.neuron_classes is not None
        return self.spec.neuron_classes[self.top_neurons]

"""The few numbers per sample that scores are computed from."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import ProbeLog, Traces, TraceSpec
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import in_threads

View = TypeVar("View", bound="Evidence")


class Measure(Hashable, Protocol):
    """Reduces each trace of a batch to a row, whatever else is in the batch.

    A built-in one that reads `traces.features` has a true attribute `reads_features`, and one that
    takes far longer than sending the traces would has `costly`.
    """

    def __call__(self, traces: Traces) -> Array: ...


def predicted(traces: Traces) -> Array:
    return traces.predicted


def silent(traces: Traces) -> Array:
    return traces.silent


def ends_at_rest(traces: Traces) -> Array:
    return traces.at_rest(-1)


def last_step(traces: Traces) -> Array:
    return traces.potentials[:, -1].astype(np.float64)


def label_last(traces: Traces) -> Array:
    """The last potentials in rising order, but with the label's at the end.

    That is where it falls anyway, unless the label comes from output spikes.
    """
    potentials = last_step(traces)
    own = np.arange(len(traces)), traces.predicted
    kept, potentials[own] = potentials[own], np.inf
    potentials.sort(axis=1)
    potentials[:, -1] = kept
    return potentials


def is_built_in(part: object) -> bool:
    """Whether a measure or a score is one of this package's."""
    return str(getattr(part, "__module__", "")).startswith("lava_reject.")


def _as_floats(traces: Traces) -> Traces:
    """Logs and live runs keep different types, in which a user's arithmetic could overflow."""
    arrays = traces.arrays().items()
    return Traces(
        traces.spec, **{n: a if n == "top_neurons" else a.astype(float) for n, a in arrays}
    )


@dataclass(frozen=True, eq=False)
class Evidence:
    """Some rows of a log, or a batch of traces. `evidence[measure]` has a row for each.

    A measure is a function from `Traces` to an array with a row for each trace. It is taken once,
    chunk by chunk, so scores share the work and no trace stays in memory. A user's own gets
    its arrays as float64.

    Attributes:
        spec: The traces' steps, classes and features.
        labels, wrong: For fitting: each row's true class, and whether the network missed it.

    Example:
        def top_potential(traces):
            return traces.potentials[:, -1].max(axis=1)

        confidence = evidence[top_potential]  # Shaped (rows,).
    """

    source: "ProbeLog | Traces | _Labels"
    mapper: Mapper | None = None  # Takes the measures that are `costly` to a cluster.
    rows: Array | slice = field(default_factory=lambda: slice(None))
    measured: dict[Measure, Array] = field(default_factory=dict)  # A cache that views share.

    @property
    def spec(self) -> TraceSpec:
        return self.source.spec

    def __len__(self) -> int:
        return len(self.source) if isinstance(self.rows, slice) else len(self.rows)

    def __getitem__(self, measure: Measure) -> Array:
        if measure not in self.measured:
            chunks = self.everything().chunks(getattr(measure, "reads_features", False))
            if not is_built_in(measure):
                chunks = map(_as_floats, self.everything().chunks(features=True))
            self.measured[measure] = self.gather(measure, chunks, measure)
        return self.measured[measure][self.rows]

    def gather(
        self, function: Callable[[Any], Array], chunks: Iterable[Any], measure: Any
    ) -> Array:
        """A function's rows for all of the source, which takes it as long as `measure` does."""
        if isinstance(self.source, Traces):
            return np.asarray(function(*chunks))
        remote = self.mapper if getattr(measure, "costly", False) else None
        whole, start = np.zeros(0), 0
        for part in (remote or in_threads)(function, chunks):
            if not start:
                whole = np.empty((len(self.source), *part.shape[1:]), part.dtype)
            whole[start : (start := start + len(part))] = part
        return whole

    def portable(self) -> "Evidence":
        """These rows with the measures taken so far, and no traces: small enough to send."""
        measured = {measure: values[self.rows] for measure, values in self.measured.items()}
        return Evidence(_Labels(self.spec, self.labels), measured=measured)

    def take(self: View, rows: Array) -> View:
        """A view of some of these rows, given in rising order."""
        return replace(self, rows=rows if isinstance(self.rows, slice) else self.rows[rows])

    def everything(self: View) -> View:
        """A view of all rows of the source."""
        if isinstance(self.rows, slice):
            return self
        return replace(self, rows=slice(None))

    def chunks(self, features: bool = False) -> Iterator[Traces]:
        """The traces of these rows, a bounded amount at a time."""
        rows = None if isinstance(self.rows, slice) else self.rows
        if isinstance(self.source, Traces):
            yield self.source if rows is None else self.source[rows]
        else:
            assert isinstance(self.source, ProbeLog)
            yield from self.source.chunks(rows, features=features)

    @property
    def labels(self) -> Array:
        assert not isinstance(self.source, Traces)
        return self.source.require_labels("fitting or comparing scores")[self.rows]

    @property
    def wrong(self) -> Array:
        return self[predicted] != self.labels


@dataclass(frozen=True, eq=False)
class _Labels:
    """What is left of a log once its measures are taken."""

    spec: TraceSpec
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def require_labels(self, purpose: str) -> Array:
        return self.labels

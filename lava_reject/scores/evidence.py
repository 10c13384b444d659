"""The few numbers per sample that scores are computed from."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs import ProbeLog, Traces
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import in_threads

if TYPE_CHECKING:
    from lava_reject.scores.reference_prior import ReferencePrior


class Measure(Hashable, Protocol):
    """Reduces each trace of a batch to a row, whatever else is in the batch.

    One that reads `traces.features` has a true attribute `reads_features`, and one that takes far
    longer than sending the traces would has `costly`.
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


class Evidence:
    """Some rows of a log, or a batch of traces. `evidence[measure]` has a row for each.

    A measure is taken once, chunk by chunk, so scores share the work and no trace stays in memory.
    """

    def __init__(self, source: ProbeLog | Traces, mapper: Mapper | None = None) -> None:
        """`mapper` takes the measures that are `costly` to a cluster."""
        self._mapper = mapper
        self.source, self.spec = source, source.spec
        self.rows: Array | slice = slice(None)
        # Builds, once, the reference for scores that seek neighbours. See `with_reference`.
        self.reference: Callable[[], Any] | None = None
        self.reference_prior: ReferencePrior | None = None  # Only with a reference of other rows.
        self._taken: dict[Measure, Array] = {}

    def __len__(self) -> int:
        return len(self.source) if isinstance(self.rows, slice) else len(self.rows)

    def __getitem__(self, measure: Measure) -> Array:
        if measure not in self._taken:
            features = getattr(measure, "reads_features", False)
            self.provide(measure, self.gather(measure, self.everything().chunks(features), measure))
        return self._taken[measure][self.rows]

    def gather(
        self, function: Callable[[Any], Array], chunks: Iterable[Any], measure: Any
    ) -> Array:
        """A function's rows for all of the source, which takes it as long as `measure` does."""
        remote = self._mapper if getattr(measure, "costly", False) else None
        apply: Any = (remote or in_threads) if isinstance(self.source, ProbeLog) else map
        whole, start = np.zeros(0), 0
        for part in apply(function, chunks):
            if not start:
                whole = np.empty((len(self.source), *part.shape[1:]), part.dtype)
            whole[start : (start := start + len(part))] = part
        return whole

    def portable(self) -> "Evidence":
        """These rows with the measures taken so far, and no traces: small enough to send."""
        labels = self.labels
        sent = Evidence(
            ProbeLog.from_arrays(np.zeros((len(labels), self.spec.classes), np.bool_), labels)
        )
        sent.spec, sent._taken = (
            self.spec,
            {m: values[self.rows] for m, values in self._taken.items()},
        )
        return sent

    def take(self, rows: Array) -> "Evidence":
        """A view of some of these rows, given in rising order."""
        part = copy(self)
        part.rows = rows if isinstance(self.rows, slice) else self.rows[rows]
        return part

    def everything(self) -> "Evidence":
        """A view of all rows of the source."""
        whole = copy(self)
        whole.rows = slice(None)
        return whole

    def provide(self, measure: Measure, values: Array) -> None:
        """Set a measure's values for every row of the source."""
        self._taken[measure] = values

    def chunks(self, features: bool = False) -> Iterator[Traces]:
        """The traces of these rows, a bounded amount at a time."""
        if isinstance(self.source, Traces):
            yield self.source if isinstance(self.rows, slice) else self.source[self.rows]
        else:
            rows = None if isinstance(self.rows, slice) else self.rows
            yield from self.source.chunks(rows, features=features)

    @property
    def labels(self) -> Array:
        assert isinstance(self.source, ProbeLog)
        return self.source.require_labels("fitting or comparing scores")[self.rows]

    @property
    def wrong(self) -> Array:
        return self[predicted] != self.labels

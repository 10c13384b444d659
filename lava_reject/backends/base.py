"""What every backend provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from types import TracebackType
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array
from lava_reject.data import row_ids
from lava_reject.data.copies import MOVES, image_plane, with_copies
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec
from lava_reject.logs.copies import folded
from lava_reject.policy import Decider, Decisions
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import in_threads, spans

Assessed = tuple[Decisions, Array]  # Decisions, and their signs for the drift watch.
Identified = tuple[Traces, Array]  # Traces, and the hashes of their inputs.
Open = TypeVar("Open", bound="Backend")


class Shift(NamedTuple):
    """Each sample is followed by copies, moved by some `pixels` within an image's `plane`."""

    pixels: int
    plane: tuple[int, int]


class Backend(ABC):
    """Turns inputs into traces, whole or a step at a time. `open_backend` gives one.

    It stays open between calls, so that none but the first pays for any set-up. Use it in a `with`
    block, or `close` it.

    Attributes:
        name: The target's.
        spec: What its traces have in common.
        bursts: Whether a neuron may spike several times in a step.
        start_up: The seconds that it has spent on starting processes.

    Example:
        decider = policy.decider()
        with lr.open_backend("dcsnn-mnist", "lava-cpu") as backend:
            for image in camera:
                (decision,) = backend.decide(image[None], decider)
    """

    bursts = True

    def __init__(self, name: str, spec: TraceSpec, input_shape: tuple[int, ...]) -> None:
        self.name, self.spec, self._input_shape = name, spec, input_shape
        self.start_up = 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name}, {self.spec.steps} steps)"

    def __enter__(self: Open) -> Open:
        return self

    def __exit__(self, kind: Any, error: Any, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027 (a backend may hold nothing)
        """End any processes, and give a board back. A later call starts them again."""

    def run(self, inputs: ArrayLike) -> Traces:
        """The traces of images shaped (samples, ...), or of spikes shaped (samples, steps, ...)."""
        return Traces.join([traces for traces, _ in self.traces(self.prepare(inputs))])

    def decide(self, inputs: ArrayLike, decider: Decider) -> Decisions:
        """Run `inputs`, shaped as for `run`, and stop each sample as soon as it is decided.

        They are the `decider`'s next samples, for its drift watch and its `feedback`.
        """
        if not isinstance(decider, Decider):
            kind = type(decider).__name__
            raise InputError(f"decider must be what policy.decider() gives; got a {kind}.")
        rule, shape, prepared = decider.rule, np.shape(inputs)[1:], self.prepare(inputs)
        rule.check(replace(self.spec, copies=rule.spec.copies))
        shift = self.shift(rule.spec.shift or 0, shape) if rule.copies else None
        batches = list(self.assess(prepared, decider, shift))  # A broken call counts for nothing.
        return Decisions.join([decider.review(*batch)[0] for batch in batches])

    def shift(self, pixels: int, sample_shape: tuple[int, ...]) -> Shift | None:
        """How to move samples of this shape by so many pixels, if by any."""
        return Shift(pixels, image_plane(self._input_shape, sample_shape)) if pixels else None

    @abstractmethod
    def prepare(self, inputs: Any) -> Array:
        """Check a data set's inputs, and put them in the form that the other methods take."""

    @abstractmethod
    def traces(
        self, prepared: Array, shift: Shift | None = None, mapper: Mapper | None = None
    ) -> Generator[Identified, None, None]:
        """Whole traces, in order and in batches. `mapper` takes the batches to a cluster."""

    @abstractmethod
    def assess(
        self, prepared: Array, decider: Decider, shift: Shift | None = None
    ) -> Generator[Assessed, None, None]:
        """What `Decider.assess` gives, in order and in batches, with decided samples dropped."""


class Batch(Protocol):
    """Samples in flight together. `traces` fills as they advance."""

    traces: Traces

    def advance(self, rows: Array, step: int) -> None:
        """Take `rows`, which have had all earlier steps, through `step`."""


class BatchBackend(Backend):
    """A backend in the caller's own process. A new one needs `prepare` and these three methods."""

    @abstractmethod
    def simulate(self, prepared: Array) -> Traces:
        """The whole traces of one batch. Several threads may call it."""

    @abstractmethod
    def start(self, prepared: Array) -> Batch:
        """A batch that advances only when asked."""

    @abstractmethod
    def batch_size(self, samples: int, stepped: bool) -> int:
        """How many of so many samples to take at once: whole, or `stepped`."""

    def traces(
        self, prepared: Array, shift: Shift | None = None, mapper: Mapper | None = None
    ) -> Generator[Identified, None, None]:
        def identified(batch: Array) -> Identified:
            batch = np.asarray(batch)  # Lazy frames are made only once.
            return self._whole(batch, shift), row_ids(batch)

        return self._map(identified, prepared, shift, False, mapper)

    def assess(
        self, prepared: Array, decider: Decider, shift: Shift | None = None
    ) -> Generator[Assessed, None, None]:
        def assessed(inputs: Array) -> Assessed:
            if decider.rule.early is None:
                return decider.assess(self._whole(inputs, shift))
            batch = self.start(inputs)
            return decider.assess(batch.traces, batch.advance)

        return self._map(assessed, prepared, shift, decider.rule.early is not None)

    def _whole(self, batch: Array, shift: Shift | None) -> Traces:
        traces = self.simulate(presented(batch, shift))
        return folded(traces, len(MOVES)) if shift else traces

    def _map(
        self,
        function: Any,
        prepared: Array,
        shift: Shift | None,
        stepped: bool,
        mapper: Mapper | None = None,
    ) -> Generator[Any, None, None]:
        size = -(-self.batch_size(len(prepared), stepped) // (1 + len(MOVES) * bool(shift)))
        if mapper is None and len(prepared) == 1:
            yield function(prepared)
        else:
            batches = (prepared[rows] for rows in spans(len(prepared), size))
            yield from (mapper or in_threads)(function, batches)


def presented(prepared: Array, shift: Shift | None) -> Array:
    """What the network sees: each sample, and then any copies."""
    return with_copies(prepared, shift.plane, shift.pixels) if shift else prepared

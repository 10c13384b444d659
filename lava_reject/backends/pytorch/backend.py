"""The backend that runs a user's PyTorch model, on its own device."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Batch, BatchBackend, Shift
from lava_reject.backends.pytorch.fingerprint import fingerprint
from lava_reject.backends.pytorch.model import TorchModel
from lava_reject.backends.pytorch.planning import planned, trial_rows
from lava_reject.backends.pytorch.running import Plan, Run
from lava_reject.backends.pytorch.sizes import Sizes, full_size
from lava_reject.backends.pytorch.tracing import SteppedBatch, blank, fill, spec_of
from lava_reject.data.lazy_frames import LazyFrames
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import spans

NAME = "torch"
_EXAMPLES = 6


@dataclass(frozen=True, eq=False)
class Fitted:
    """What trial runs on samples of one `shape` showed."""

    plan: Plan
    sizes: Sizes
    spec: TraceSpec
    shape: tuple[int, ...]
    transient: set[tuple[Any, str]]

    @classmethod
    def of(cls, model: TorchModel, inputs: Array, setup: Setup) -> "Fitted":
        examples = scaled(np.asarray(inputs[:_EXAMPLES]), setup)
        plan, survey = planned(model, examples, setup.seed or 0)
        sizes = Sizes(plan, trial_rows(examples, full_size(plan, survey.widest)))
        run = Run(plan, padded(np.zeros_like(examples[:1]), sizes)).whole()
        traces = blank(spec := spec_of(run), 1)
        fill(traces, run, np.arange(1), 0)
        resting = traces.potentials[0] if traces.potentials.any() else None
        readout = "spikes" if plan.readout == "spikes" else setup.readout
        seed = None if plan.noise is None else plan.seed
        used = replace(setup, steps=plan.steps, readout=readout, seed=seed, shift=None)
        mark = fingerprint(plan, survey.transient)
        spec = replace(spec, resting=resting, fingerprint=mark, setup=used)
        return cls(plan, sizes, spec, examples.shape[1:], survey.transient)


class TorchBackend(BatchBackend):
    """A model has one state, so batches run in turn. Torch spreads each over the cores."""

    def __init__(self, model: TorchModel, setup: Setup, inputs: Array | None = None) -> None:
        """It learns how to drive the model from `inputs`, or else from the first that it gets."""
        self.name, self.start_up = NAME, 0.0
        self._model, self._setup, self._open = model, setup, ExitStack()
        self._first = [] if inputs is None else [inputs]
        self._versions = self._weights()

    def __repr__(self) -> str:
        return f"TorchBackend({self._model})"

    @cached_property
    def _fitted(self) -> Fitted:
        if not self._first:
            raise InputError("A PyTorch model's traces are known only once it has had inputs.")
        fitted = Fitted.of(self._model, self._first[0], self._setup)
        self._first.clear()
        return fitted

    @property
    def spec(self) -> TraceSpec:  # type: ignore[override]
        return self._fitted.spec

    @property
    def _input_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self._fitted.shape[self._fitted.plan.timed :]

    def prepare(self, inputs: Any) -> Array:
        if torch.is_tensor(inputs):
            inputs = as_numpy(inputs)
        inputs = inputs if isinstance(inputs, LazyFrames) else np.asarray(inputs)
        if inputs.ndim < 2 or not len(inputs):
            raise InputError(f"inputs must be shaped (samples, ...); got {inputs.shape}.")
        self._first[:] = [inputs]
        fitted = self._fitted
        self._first.clear()
        if inputs.shape[1:] != fitted.shape:
            raise InputError(f"Samples must be shaped {fitted.shape}; got {inputs.shape[1:]}.")
        if (versions := self._weights()) != self._versions:
            if fingerprint(fitted.plan, fitted.transient) != self.spec.fingerprint:
                raise InputError("The model's weights have changed. Open the backend again.")
            self._versions = versions
        return inputs

    def simulate(self, prepared: Array) -> Traces:
        fitted, parts = self._fitted, []
        for span in spans(len(prepared), fitted.sizes.full):  # Shifted copies may overfill it.
            parts.append(traces := blank(self.spec, span.stop - span.start))
            run = Run(fitted.plan, self._batch(prepared[span])).whole()
            fill(traces, run, np.arange(len(traces)), 0)
        return parts[0] if len(parts) == 1 else Traces.join(parts)

    def start(self, prepared: Array) -> Batch:
        plan, sizes = self._fitted.plan, self._fitted.sizes
        if not (plan.stepped or plan.loops):  # Each layer takes all steps before the next has any.
            return SimpleNamespace(traces=self.simulate(prepared), advance=lambda rows, step: None)
        inputs = self._batch(prepared)
        batch = SteppedBatch(plan, sizes.to_drop_to(len(inputs)), self.spec, inputs, len(prepared))
        return self._open.enter_context(closing(batch))

    def batch_size(self, samples: int, stepped: bool) -> int:
        return self._fitted.sizes.full

    def close(self) -> None:
        self._open.close()

    def _map(
        self,
        function: Any,
        prepared: Array,
        shift: Shift | None,
        stepped: bool,
        mapper: Mapper | None = None,
    ) -> Generator[Any, None, None]:
        if mapper is not None:
            raise InputError("A PyTorch model runs in this process, so leave out the scheduler.")
        for rows in spans(len(prepared), self._fitted.sizes.full):
            with self._open:
                result = function(prepared[rows])
            yield result

    def _batch(self, prepared: Array) -> Any:
        return padded(scaled(np.asarray(prepared), self._setup), self._fitted.sizes)

    def _weights(self) -> list[tuple[int, int]]:
        """It changes with any step of an optimiser."""
        return [(id(p), p._version) for p in torch.nn.Module.parameters(self._model.module)]


def as_numpy(tensor: Any) -> Array:
    tensor = tensor if tensor.layout is torch.strided else tensor.to_dense()
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def scaled(inputs: Array, setup: Setup) -> Array:
    return inputs if setup.pixel_max is None else inputs / np.float32(setup.pixel_max)


def padded(inputs: Array, sizes: Sizes) -> Any:
    """A tensor with these rows, and the last again until the batch has a size that is exact."""
    if extra := sizes.to_start(len(inputs)) - len(inputs):
        inputs = np.concatenate([inputs, inputs[-1:].repeat(extra, axis=0)])
    return torch.from_numpy(np.require(inputs, requirements=["C", "W"]))

"""From what the hooks heard to traces, whole or a step at a time."""

from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.pytorch.running import Plan, Run, Stop
from lava_reject.errors import InputError
from lava_reject.logs import Traces, TraceSpec


def spec_of(run: Run) -> TraceSpec:
    """Spikes whose potentials are hidden have their running counts as potentials."""
    plan, signal = run.plan, run.joined(str(run.plan.source)).flatten(2)
    _, steps, outputs = signal.shape
    classes = plan.model.classes or outputs
    if outputs % classes:
        raise InputError(f"The model's {outputs} outputs do not divide into {classes} classes.")
    potentials = run.joined("potential")
    shown = potentials is not None and potentials.flatten(2).shape == signal.shape
    features = 0 if run.features is None else run.features.shape[1]
    return TraceSpec(steps, classes, features, spiking=plan.readout == "spikes" and shown)


def blank(spec: TraceSpec, rows: int) -> Traces:
    shape = rows, spec.steps, spec.classes
    features = np.zeros((rows, spec.features), np.float32) if spec.features else None
    counts = np.zeros(shape, np.int32) if spec.spiking else None
    return Traces(spec, np.zeros(shape, np.float32), features=features, spike_counts=counts)


def fill(traces: Traces, run: Run, rows: Array, first: int) -> None:
    """Move the steps from `first` on out of the run, whose first rows are these `rows`."""
    spec, readout = traces.spec, run.plan.readout

    def by_class(source: str) -> Array:
        values = run.joined(source)[: len(rows)].float().cpu().numpy()
        return values.reshape(*values.shape[:2], spec.classes, -1).sum(axis=3)

    signal = by_class(str(run.plan.source))
    if not np.isfinite(signal).all():
        raise InputError("The model's output holds NaN or infinity.")
    if readout == "spikes" and ((signal % 1 != 0) | (signal < 0)).any():
        raise InputError("The model's output is not spikes. Pass from_torch another readout=.")
    steps = slice(first, first + signal.shape[1])
    standing = traces.potentials if traces.spike_counts is None else traces.spike_counts
    if readout not in ("integrator", "whole"):
        gather = np.maximum if readout == "peak" else np.add
        if first:
            signal[:, 0] = gather(signal[:, 0], standing[rows, first - 1])
        signal = gather.accumulate(signal, axis=1) if signal.shape[1] > 1 else signal
    standing[rows, steps] = signal
    if spec.spiking:
        traces.potentials[rows, steps] = by_class("potential")
    if traces.features is not None and steps.stop == spec.steps:
        traces.features[rows] = run.features[: len(rows)].cpu().numpy()
    run.seen.clear()


class SteppedBatch:
    """The model runs in a thread, which waits after each step, so even its own loop can pause.

    Only one of the two threads runs at a time. The batch may shrink to any of the `sizes`.
    `close` gives the model back.
    """

    def __init__(
        self, plan: Plan, sizes: list[int], spec: TraceSpec, inputs: Any, rows: int
    ) -> None:
        self.traces, self._sizes = blank(spec, rows), sizes
        self._run = Run(plan, inputs, self._after_step)
        self._rows = np.arange(rows)  # The samples in the run's first rows. The rest is padding.
        self._asked: SimpleQueue[Array | None] = SimpleQueue()
        self._done: SimpleQueue[BaseException | None] = SimpleQueue()
        self._thread = Thread(target=self._work, daemon=True)

    def advance(self, rows: Array, step: int) -> None:
        if step:
            self._asked.put(rows)
        else:
            self._thread.start()
        if (error := self._done.get()) is not None:
            raise error

    def close(self) -> None:
        self._asked.put(None)
        if self._thread.ident is not None:
            self._thread.join()

    def _work(self) -> None:
        try:
            self._run.whole()
            self._done.put(InputError("The model ran fewer steps than in its trial runs."))
        except BaseException as error:
            self._done.put(error)

    def _after_step(self, run: Run) -> None:
        fill(self.traces, run, self._rows, run.step - 1)
        self._done.put(None)
        if (waiting := self._asked.get()) is None:
            raise Stop
        size = next((size for size in self._sizes if size >= len(waiting)), run.rows)
        if size < run.rows:
            places = self._rows.searchsorted(waiting)
            run.keep(np.pad(places, (0, size - len(places)), "edge"))
            self._rows = waiting

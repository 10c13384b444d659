"""The Lava targets as a backend. The caller's process never imports Lava."""

import math
import multiprocessing
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.base import Assessed, Backend, Identified, Shift, presented
from lava_reject.backends.inputs import prepared_call
from lava_reject.backends.lava.availability import why_no_lava
from lava_reject.backends.lava.supervisor import Supervised
from lava_reject.data import row_ids
from lava_reject.data.copies import MOVES
from lava_reject.engine.readout import Summariser
from lava_reject.engine.simulator import Simulator
from lava_reject.errors import InputError
from lava_reject.hardware.fit import findings
from lava_reject.hardware.subtraction import check_reset
from lava_reject.hardware.target import Target
from lava_reject.logs import Traces
from lava_reject.logs.copies import fold_stream, folded
from lava_reject.network.inhibition import inhibitions
from lava_reject.policy import Decider
from lava_reject.policy.rule import Rule
from lava_reject.processes.messages import read_decisions
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import in_threads, spans

_REQUEST_VALUES = 2**22


class _Running(NamedTuple):
    """A graph, and what it was built for."""

    graph: Supervised
    samples: Connection  # To its source.
    rule: Rule | None
    inhibitions: dict[int, int]


class LavaBackend(Backend):
    """One runtime serves all calls, until one needs another graph, or fails, or is broken off."""

    bursts = False

    def __init__(
        self, simulator: Simulator, target: Target, timeout: float, end: float, white: float | None
    ) -> None:
        """It raises `RunError` when the monotonic clock passes `end`."""
        if reason := why_no_lava():
            raise InputError(
                f"{target.name} cannot run here: {reason}. Target fast gives the same results."
            )
        if not timeout > 0:
            raise InputError(f"timeout must be a positive number of seconds; got {timeout}.")
        super().__init__(target.name, simulator.spec, simulator.network.input_shape)
        self._simulator, self._target, self._limits = simulator, target, (timeout, end)
        self._white = white
        self._running: _Running | None = None
        self._turn = threading.Lock()  # Threads take turns.

    def prepare(self, inputs: Any) -> Array:
        return prepared_call(self._simulator.network, inputs, self._white)

    def close(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            with running.samples:
                running.graph.close()

    def traces(
        self, prepared: Array, shift: Shift | None = None, mapper: Mapper | None = None
    ) -> Generator[Identified, None, None]:
        if mapper is not None:
            raise InputError(f"A cluster runs the target fast, not {self.name}.")
        done = 0
        with closing(self._results(prepared, shift, None)) as results:
            batches: Iterator[Traces] = (
                Traces.join([Traces(self.spec, **arrays) for arrays in batch]) for batch in results
            )
            for traces in fold_stream(batches, len(MOVES)) if shift else batches:
                yield traces, row_ids(prepared[done : (done := done + len(traces))])

    def assess(
        self, prepared: Array, decider: Decider, shift: Shift | None = None
    ) -> Generator[Assessed, None, None]:
        with closing(self._results(prepared, shift, decider.rule)) as results:
            for batch in results:
                messages, signs = map(np.array, zip(*batch, strict=True))
                yield read_decisions(messages), signs

    def _results(
        self, prepared: Array, shift: Shift | None, rule: Rule | None
    ) -> Generator[list[Any], None, None]:
        """Each sample's result, in batches as they come."""
        if not len(prepared):
            return
        if self._target.stock:
            check_reset(self._simulator.network, prepared)
        width = 1 + len(MOVES) * bool(shift)
        size = max(1, _REQUEST_VALUES // (width * math.prod(prepared.shape[1:])))
        parts = (presented(prepared[rows], shift) for rows in spans(len(prepared), size))
        with self._turn:
            graph, samples, *_ = self._graph_for(presented(prepared, shift), rule)
            try:
                for rows in (in_threads if len(prepared) > size else map)(np.asarray, parts):
                    # The source may be stuck, and then only the wait for results has a timeout.
                    threading.Thread(target=_send, args=(samples, rows), daemon=True).start()
                    yield from graph.request(len(rows))
            except BaseException:
                self.close()
                raise

    def _graph_for(self, inputs: Array, rule: Rule | None) -> _Running:
        network, target, running = self._simulator.network, self._target, self._running
        for finding in findings(network, target, inputs) if target.on_chip else ():
            if finding.failure:
                raise InputError(f"The network does not fit {target.name}. {finding.message}")
        needed = inhibitions(network, inputs) if target.stock else {}
        if running is not None and _same(running.rule, rule) and running.inhibitions == needed:
            return running
        self.close()
        start = time.perf_counter()
        self._load_kernels(inputs, rule)
        theirs, ours = multiprocessing.Pipe(duplex=False)

        def build() -> Any:
            from lava_reject.backends.lava.graph import Graph

            ours.close()
            return Graph(network, inputs, theirs, rule, target)

        with theirs:
            graph = Supervised(build, self._limits[0], target.start_up, self._limits[1])
        self._running = _Running(graph, ours, rule, needed)
        self.start_up += time.perf_counter() - start
        return self._running

    def _load_kernels(self, inputs: Array, rule: Rule | None) -> None:
        """Use each kernel once, so that Lava's processes inherit it and never wait to compile."""
        network, spec = self._simulator.network, self.spec
        copies = rule.copies if rule else 0
        sample = self._simulator.simulate(inputs[: 1 + copies])
        v = np.zeros(network.shapes[-1], np.int32)
        summariser = Summariser(v.shape, network.channel_classes)
        summariser.fill(v, np.zeros(spec.classes), np.zeros(spec.ranks))
        if rule is not None:
            sample = folded(sample, copies) if copies else sample
            for step in range(spec.steps)[-2:]:
                rule.decide_at(sample, step)


def _same(rule: Rule | None, other: Rule | None) -> bool:
    """Deciders may each have a copy of one policy, with its watch turned off."""
    if rule is None or other is None:
        return rule is other
    return all(part is vars(other)[name] for name, part in vars(rule).items())


def _send(pipe: Connection, rows: Array) -> None:
    with suppress(OSError, TypeError):  # A pipe that is closed meanwhile raises the second.
        pipe.send(rows)

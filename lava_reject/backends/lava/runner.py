"""Traces and live decisions from the Lava targets. The caller's process never imports Lava."""

import importlib.util
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.lava.supervisor import supervised
from lava_reject.engine.readout import Summariser
from lava_reject.engine.simulator import Simulator
from lava_reject.errors import InputError
from lava_reject.hardware.differences import Observations
from lava_reject.hardware.target import Target
from lava_reject.logs import Traces
from lava_reject.logs.copies import folded
from lava_reject.monitoring.watch import Drift, Monitor
from lava_reject.network import Network
from lava_reject.policy import Decisions, Policy
from lava_reject.processes.messages import read_decisions, read_drift
from lava_reject.storage.files import PathLike


def why_no_lava() -> str | None:
    """Why Lava cannot run here, if it cannot."""
    usable = sys.version_info[:2] == (3, 10) and np.__version__ < "2" and hasattr(os, "fork")
    if usable and importlib.util.find_spec("lava"):
        return None
    return "Lava needs the lava-nc package, Python 3.10, NumPy 1, and Linux or macOS"


@contextmanager
def traces(
    simulator: Simulator, inputs: Array, target: Target, timeout: float, end: float = math.inf
) -> Iterator[Iterator[Traces]]:
    """Start a run, and give the traces of prepared inputs in order."""
    spec = simulator.spec
    with _start(simulator, inputs, None, target, timeout, end) as batches:
        yield (Traces.join([Traces(spec, **arrays) for arrays in batch]) for batch in batches)


@contextmanager
def decisions(
    simulator: Simulator,
    inputs: Array,
    policy: Policy,
    watched: Array,
    target: Target,
    timeout: float,
) -> Iterator[Iterator[tuple[Decisions, Drift]]]:
    """Start a run, and give the rejector's decisions in order, each batch with the drift so far."""
    with _start(simulator, inputs, policy, target, timeout, math.inf, watched) as batches:
        yield (
            (read_decisions(np.array([one for one, _ in batch])), read_drift(batch[-1][1], policy))
            for batch in batches
        )


def observations(
    network: Network, inputs: Array, target: Target, end: float, every_step: bool = True
) -> Observations:
    """Each layer's spikes and potentials on the stock graph, before the time `end`."""
    return _observed(lambda graphs: graphs.TappedGraph(network, inputs, target, every_step), end)


def netx_observations(network: Network, inputs: Array, path: PathLike, end: float) -> Observations:
    """The same, from what lava-dl's NetX makes of a file."""
    if not why_no_lava() and not importlib.util.find_spec("lava.lib"):
        raise InputError("NetX is part of lava-dl, which is in lava-reject's extra 'slayer'.")
    return _observed(lambda graphs: graphs.TappedNetx(network, inputs, path), end)


def _observed(build: Callable[[Any], Any], end: float) -> Observations:
    if reason := why_no_lava():
        raise InputError(f"The self-test cannot run here: {reason}.")
    graphs, left = "lava_reject.backends.lava.tapped", end - time.monotonic()
    with supervised(lambda: build(importlib.import_module(graphs)), left + 1, 0, end) as batches:
        return list(batches)[-1][-1]


def _start(
    simulator: Simulator,
    inputs: Array,
    policy: Policy | None,
    target: Target,
    timeout: float,
    end: float,
    watched: Array | None = None,
) -> AbstractContextManager[Iterator[list[Any]]]:
    if reason := why_no_lava():
        raise InputError(
            f"{target.name} cannot run here: {reason}. Target fast gives the same results."
        )
    if not timeout > 0:
        raise InputError(f"timeout must be a positive number of seconds; got {timeout}.")
    _load_kernels(simulator, inputs, policy)

    def build() -> Any:
        from lava_reject.backends.lava.graph import Graph

        return Graph(simulator.network, inputs, policy, target, watched)

    return supervised(build, timeout, target.start_up, end)


def _load_kernels(simulator: Simulator, inputs: Array, policy: Policy | None) -> None:
    """Use each kernel once, so that Lava's processes inherit it and never wait to compile."""
    network, spec = simulator.network, simulator.spec
    copies = policy.copies if policy else 0
    sample = simulator.simulate(inputs[: 1 + copies])
    v = np.zeros(network.shapes[-1], np.int32)
    summariser = Summariser(v.shape, network.channel_classes)
    summariser.fill(v, np.zeros(spec.classes), np.zeros(spec.ranks))
    if policy is not None:
        sample = folded(sample, copies) if copies else sample
        policy.decide_at(sample, spec.steps - 1)
        Monitor(policy.watch).observe(policy.assess(sample)[1])

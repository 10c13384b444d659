"""Traces and live decisions from the Lava targets. The caller's process never imports Lava."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from lava_reject.arrays import Array
from lava_reject.engine.readout import Summariser
from lava_reject.engine.simulator import Simulator
from lava_reject.errors import InputError
from lava_reject.logs import Traces
from lava_reject.policy import Decisions, Policy
from lava_reject.processes.messages import read_decisions
from lava_reject.processes.supervisor import supervised


def lava_obstacle() -> str | None:
    """Why Lava cannot run here, if it cannot."""
    usable = sys.version_info[:2] == (3, 10) and np.__version__ < "2" and hasattr(os, "fork")
    if usable and importlib.util.find_spec("lava"):
        return None
    return "Lava needs the lava-nc package, Python 3.10, NumPy 1, and Linux or macOS"


@contextmanager
def traces(
    simulator: Simulator, inputs: Array, target: str, timeout: float
) -> Iterator[Iterator[Traces]]:
    """Start a run, and give the traces of prepared inputs in order."""
    spec = simulator.spec
    with _start(simulator, inputs, None, target, timeout) as batches:
        yield (Traces.join([Traces(spec, **arrays) for arrays in batch]) for batch in batches)


@contextmanager
def decisions(
    simulator: Simulator, inputs: Array, policy: Policy, target: str, timeout: float
) -> Iterator[Iterator[Decisions]]:
    """Start a run, and give the rejector's decisions on prepared inputs in order."""
    with _start(simulator, inputs, policy, target, timeout) as batches:
        yield (read_decisions(np.array(batch)) for batch in batches)


def _start(
    simulator: Simulator, inputs: Array, policy: Policy | None, target: str, timeout: float
) -> AbstractContextManager[Iterator[list[Any]]]:
    if reason := lava_obstacle():
        raise InputError(f"{target} cannot run here: {reason}. Target fast gives the same results.")
    if not timeout > 0:
        raise InputError(f"timeout must be a positive number of seconds; got {timeout}.")
    _load_kernels(simulator, inputs, policy)

    def build() -> Any:
        from lava_reject.processes.graph import Graph

        return Graph(simulator.network, inputs, policy, stock=target == "loihi2-sim")

    return supervised(build, timeout)


def _load_kernels(simulator: Simulator, inputs: Array, policy: Policy | None) -> None:
    """Use each kernel once, so that Lava's processes inherit it and never wait to compile."""
    network, spec = simulator.network, simulator.spec
    sample = simulator.simulate(inputs[:1])
    v = np.zeros(network.shapes[-1], np.int32)
    summariser = Summariser(v.shape, network.channel_classes)
    summariser.fill(v, np.zeros(spec.classes), np.zeros(spec.ranks))
    if policy is not None:
        policy.decide_at(sample, 0)
        policy.decide_at(sample, spec.steps - 1)

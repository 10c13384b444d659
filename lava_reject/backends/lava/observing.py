"""Each layer's spikes and potentials in Lava, for the self-test."""

import importlib.util
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from lava_reject.arguments.arrays import Array
from lava_reject.backends.lava.availability import why_no_lava
from lava_reject.backends.lava.supervisor import Supervised
from lava_reject.errors import InputError
from lava_reject.hardware.differences import Observations
from lava_reject.hardware.target import Target
from lava_reject.network import Network
from lava_reject.storage.files import PathLike


def observations(
    network: Network, inputs: Array, target: Target, end: float, every_step: bool = True
) -> Observations:
    """On the stock graph, before the time `end`."""
    return _observed(lambda graphs: graphs.TappedGraph(network, inputs, target, every_step), end)


def netx_observations(network: Network, inputs: Array, path: PathLike, end: float) -> Observations:
    """The same, from what lava-dl's NetX makes of a file."""
    if not why_no_lava() and not importlib.util.find_spec("lava.lib"):
        raise InputError("NetX is part of lava-dl, which is in lava-reject's extra 'slayer'.")
    return _observed(lambda graphs: graphs.TappedNetx(network, inputs, path), end)


def _observed(make: Callable[[Any], Any], end: float) -> Observations:
    if reason := why_no_lava():
        raise InputError(f"The self-test cannot run here: {reason}.")

    def build() -> Any:
        from lava_reject.backends.lava import tapped

        return make(tapped)

    with closing(Supervised(build, end - time.monotonic() + 1, 0, end)) as graph:
        return list(graph.request(1))[-1][-1]

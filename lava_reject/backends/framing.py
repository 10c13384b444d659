"""Cutting event recordings into the frames that a network takes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from lava_reject.data import Dataset, Recordings, row_ids
from lava_reject.data.setup import Setup
from lava_reject.importers.sources import open_network
from lava_reject.network import Network


def framed(network: Network, source: Any, recordings: Recordings) -> tuple[Network, Dataset]:
    """The frames, and the network, able to recognise its training set in them."""
    data = recordings.framed(network.input_shape, network.steps, network.dt)
    if network.dt and (late := recordings.overrun(network.steps * network.dt)) > 0.05:
        warnings.warn(
            f"{late:.0%} of the events come after {network.steps} steps of {1000 * network.dt:g} "
            "ms, and so fall into the last. Take more --steps, or a longer --dt.",
            stacklevel=1,
        )
    if network.training_ids is None:
        return network, data
    own = open_network(source, Setup(), recordings.sensor).network
    if (own.steps, own.dt) != (network.steps, network.dt):
        as_trained = recordings.framed(own.input_shape, own.steps, own.dt).inputs
        known = np.flatnonzero(np.isin(row_ids(as_trained), network.training_ids))
        network = replace(network, training_ids=row_ids(data.inputs[known]))
    return network, data

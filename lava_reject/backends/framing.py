"""Cutting event recordings into the frames that a network takes."""

import statistics
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lava_reject.data import Dataset, Events, Recordings, row_ids
from lava_reject.data.recordings import UNIT_HINT, Check
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.network import Network

_LONGER, _SHORTER = 1.75, 8  # By these factors, recordings may differ from all those in training.
_OUTLIER = 20  # Where those are not known, one may be this much longer than the usual one.
_MOST_LATE = 1 / 3  # The share of a recording's events that may come after the last step.
_INSIST = "To set the length yourself, give both --steps and --dt."


def framed(
    network: Network, as_stored: Callable[[], Network], recordings: Recordings, asked: Setup
) -> tuple[Network, Dataset]:
    """The frames, and the network, able to recognise its training set in them.

    A recording of the wrong length is refused, unless the user `asked` for both steps and dt.
    `as_stored` gives the network with its file's own steps.
    """
    if network.steps == 1 and (network.encoder or as_stored().steps > 1):
        raise InputError(
            "One step leaves the events no time, and this network needs several. Take more --steps."
        )
    if network.dt:
        recordings.check_pace(network.dt)
    check = None if asked.steps and asked.dt else _length_check(network, recordings)
    data = recordings.framed(network.input_shape, network.steps, network.dt, check)
    if network.dt and (late := recordings.overrun(network.steps * network.dt)) > 0.05:
        warnings.warn(
            f"{late:.0%} of the events come after {network.steps} steps of {1000 * network.dt:g} "
            "ms, and so fall into the last. Take more --steps, or a longer --dt.",
            stacklevel=1,
        )
    if network.training_ids is None:
        return network, data
    own = as_stored()
    if (own.steps, own.dt) != (network.steps, network.dt):
        as_trained = recordings.framed(own.input_shape, own.steps, own.dt).inputs
        known = np.flatnonzero(np.isin(row_ids(as_trained), network.training_ids))
        network = replace(network, training_ids=row_ids(data.inputs[known]))
    return network, data


def _length_check(network: Network, recordings: Recordings) -> Check:
    """Refuses a recording that is too long to be one sample, by all that is known of samples."""
    some, steps, dt = recordings.some_durations or [np.inf], network.steps, network.dt
    if network.durations is None or dt:
        most = _OUTLIER * statistics.median_high(some)
        usual = f"others last about {statistics.median_high(some):.3g} s"
    else:
        shortest, longest = network.durations
        # One slow recording among ordinary ones is still one sample.
        most = _LONGER * longest * (1 + (statistics.median_high(some) <= _LONGER * longest))
        usual = f"the network was trained on recordings of {shortest:.3g} to {longest:.3g} s"
        if _SHORTER * max(some) < shortest:
            raise InputError(
                f"The recordings last up to {max(some):.3g} s, but {usual}. {UNIT_HINT} {_INSIST}"
            )

    def check(events: Events) -> None:
        seconds = events.duration / 1e6
        if dt and (late := events.after(steps * dt)) > _MOST_LATE * len(events.t):
            share = late / len(events.t)
            fault = f"{share:.0%} of its events come after {steps} steps of {1000 * dt:g} ms"
        elif seconds > most:
            fault = usual
        else:
            return
        raise InputError(
            f"it lasts {seconds:.3g} s, but {fault}. A recording gets one answer, so cut a long "
            f"one into samples. {UNIT_HINT} {_INSIST}"
        )

    return check

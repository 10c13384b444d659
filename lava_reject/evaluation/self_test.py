"""Runs a few samples on a target, and compares every layer with the engine."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from lava_reject.arguments import defaults
from lava_reject.arguments.arrays import check_integer
from lava_reject.backends.lava.observing import netx_observations, observations
from lava_reject.backends.network_job import NetworkJob
from lava_reject.backends.targets import Opener
from lava_reject.data import Dataset
from lava_reject.errors import InputError
from lava_reject.hardware.differences import PROBED, SPIKE, Difference, expected, first_difference
from lava_reject.hardware.target import Target
from lava_reject.network import Network


@dataclass(frozen=True)
class SelfTest:
    """`untested` lists the hidden layers that never spiked, so that little is known of them."""

    passed: bool
    against: str
    samples: int
    difference: Difference | None
    untested: tuple[int, ...]


def noise(network: Network, samples: int, seed: int) -> Dataset:
    """Blotchy random input, from sparse to dense, that should make every layer spike."""
    check_integer("samples", samples, 1, 1000)
    random, encoder = np.random.default_rng(seed), network.encoder
    shape = (
        encoder.image_shape(network.input_shape)
        if encoder
        else (network.steps, *network.input_shape)
    )
    levels = np.linspace(0.3, 0.1, samples).reshape(-1, *[1] * len(shape))
    lit = random.random((samples, *shape), np.float32) < levels
    return Dataset(lit * np.uint8(255) if encoder else lit)


def run_self_test(
    job: NetworkJob, target: Target, netx_file: Any, samples: int, deadline: float | None
) -> SelfTest:
    """The first sample runs again after the others, to show any state that leaks."""
    check_integer("samples", samples, 1, 1000)
    if deadline is None:
        deadline = defaults.DEADLINE + target.start_up
    if not 0 < deadline <= 1e6:
        raise InputError(f"deadline must be a positive number of seconds; got {deadline}.")
    inputs = np.asarray(job.inputs[np.r_[: min(samples, len(job.inputs)), 0]])
    wanted, end = expected(job.simulator, inputs), time.monotonic() + deadline
    network = job.simulator.network
    probed = (last := len(network.layers)), PROBED
    if netx_file is not None:
        found = netx_observations(network, inputs, netx_file, end)
    elif target.stock:
        found = observations(network, inputs, target, end)
    else:  # These targets are the engine itself, so only what carries its output can differ.
        with Opener(target, defaults.TIMEOUT, end)(job.simulator) as backend:
            found = {
                probed: np.concatenate([part.potentials for part, _ in backend.traces(inputs)])
            }
        wanted = {**wanted, probed: job.simulator.simulate(inputs).potentials}
    difference = first_difference(found, wanted)
    skips = target.on_chip and not target.host.read_every_step
    if difference is None and skips and len(network.shapes[-1]) == 1:
        found = observations(network, inputs, target, end, every_step=False)
        if len(wrong := np.flatnonzero((found[probed] != wanted[probed])[:, -1].any(axis=1))):
            message = (
                f"Layer {last} is right when read in every step, and wrong when read only in "
                "the last. Set read_every_step = true under [host] in the target's file."
            )
            difference = Difference(last, network.steps - 1, int(wrong[0]), message)
    untested = tuple(n for n in range(1, last) if not wanted[n, SPIKE].any())
    against = target.name if netx_file is None else "NetX"
    return SelfTest(difference is None, against, len(inputs), difference, untested)

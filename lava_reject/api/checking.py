"""`check`: whether a network fits a target, and behaves the same there."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lava_reject.arguments import defaults
from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.backends.job import Job
from lava_reject.backends.lava import runner
from lava_reject.data import Data, Dataset
from lava_reject.data.classes import ClassNames
from lava_reject.data.setup import Sensor, Setup
from lava_reject.errors import InputError
from lava_reject.hardware import fit
from lava_reject.hardware.chip_form import flushed_interval, reset_interval
from lava_reject.hardware.differences import PROBED, SPIKE, Difference, expected, first_difference
from lava_reject.hardware.fit import Finding, LayerFit
from lava_reject.hardware.headroom import observed_peaks, worst_peaks
from lava_reject.hardware.target import Target, load_target
from lava_reject.hardware.traffic import Needs, Traffic
from lava_reject.importers.sources import open_network
from lava_reject.network import Network
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.storage.files import PathLike


@dataclass(frozen=True)
class SelfTest:
    """`untested` lists the hidden layers that never spiked, so that little is known of them."""

    passed: bool
    against: str
    samples: int
    difference: Difference | None
    untested: tuple[int, ...]


@dataclass(frozen=True)
class Check:
    """`cores` are the network's own, and `probe_cores` those of a spiking readout's integrators.

    A sample starts every `sample_interval` steps on a chip; None if no interval stops a `leak`.
    """

    target: str
    fits: bool
    cores: int | None
    probe_cores: int | None
    chips: int | None
    reset_interval: int
    sample_interval: int | None
    leaks: bool
    traffic: Traffic
    layers: tuple[LayerFit, ...]
    findings: tuple[Finding, ...]
    self_test: SelfTest | None = None


def check(
    network: Network | PathLike,
    target: Target | PathLike,
    *,
    data: Data | None = None,
    rows: slice | str | None = None,
    policy: Policy | Chain | PathLike | None = None,
    self_test: bool = False,
    netx: bool = False,
    samples: int = defaults.SELF_TEST_SAMPLES,
    deadline: float | None = None,
    encoder: str | None = None,
    steps: int | None = None,
    dt: float | str | None = None,
    readout: str | None = None,
    seed: int | None = None,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    swap_xy: bool | None = None,
    background: str | None = None,
    pixel_max: float | None = None,
    class_names: ClassNames | None = None,
    download: bool = False,
) -> Check:
    """Estimate a network's fit. With `data`, measure overflow; with a `policy`, its own traffic.

    The `self_test` runs a few `samples` on the target, or with `netx` in lava-dl's own loader, and
    compares them with `fast`. It raises `RunError` after `deadline` seconds.
    """
    target = load_target(target)
    setup = Setup.of(
        encoder, steps, dt, readout, seed, sensor=sensor, time_unit=time_unit,
        swap_xy=swap_xy, background=background, pixel_max=pixel_max,
    )  # fmt: skip
    policy = None if policy is None else first_of(load_policy(policy))
    like = policy.spec if policy else None
    if netx and not (self_test and isinstance(network, str | Path) and Path(network).is_file()):
        raise InputError("netx is an option of the self-test, for a .net file.")
    if netx and readout == "integrator":
        raise InputError("NetX runs a file's own readout, so leave out the integrator.")
    if data is None:
        opened = open_network(network, setup.over(like.setup if like else None)).network
        job = Job.of(opened, _noise(opened, samples, seed or 0), None, False, Setup())
    else:
        job = Job.of(network, data, rows, download, setup, like, class_names)
    if policy is not None:
        policy.check(replace(job.spec, copies=policy.spec.copies))
    built, limits = job.simulator.network, target.limits
    seen, largest = (None, None) if data is None else observed_peaks(job.simulator, job.inputs)
    worst = worst_peaks(built, largest)
    found = fit.findings(built, target, None if data is None else job.inputs)
    named = [(f"Layer {n}", layer, built.shapes[n - 1]) for n, layer in enumerate(built.layers, 1)]
    if probe := fit.probe_layer(built):
        named.append((f"Layer {len(named)}'s integrator", probe, built.shapes[-2]))
    layers = []
    for number, (name, layer, before) in enumerate(named):
        peaks = worst[number], seen[number] if seen else None
        layers.append(fit.describe(name, layer, before, limits, *peaks))
        found += fit.overflows(name, *peaks, probed=number == len(named) - 1)
    cores = [layer.cores or 0 for layer in layers]
    try:
        interval = flushed_interval(built)
    except InputError:
        interval = None
    needs = Needs.of(built, policy, target.host.read_every_step)
    fits = not any(finding.failure for finding in found)
    runs = self_test and (netx or not any(one.failure for one in fit.findings(built, target)))
    return Check(
        target=target.name,
        fits=fits,
        cores=sum(cores[: len(built.layers)]) if limits else None,
        probe_cores=sum(cores[len(built.layers) :]) if limits else None,
        chips=math.ceil(sum(cores) / limits.cores_per_chip.value) if limits else None,
        reset_interval=reset_interval(built),
        sample_interval=interval,
        leaks=interval is None,
        traffic=Traffic.of(built, needs, interval or reset_interval(built)),
        layers=tuple(layers),
        findings=tuple(sorted(found, key=lambda finding: not finding.failure)),
        self_test=_self_test(job, target, network if netx else None, samples, deadline)
        if runs
        else None,
    )


def _noise(network: Network, samples: int, seed: int) -> Dataset:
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


def _self_test(
    job: Job, target: Target, netx_file: Any, samples: int, deadline: float | None
) -> SelfTest:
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
        found = runner.netx_observations(network, inputs, netx_file, end)
    elif target.runs in ("stock", "chip"):
        found = runner.observations(network, inputs, target, end)
    else:
        found = {probed: _potentials(job, inputs, target, end)}
        wanted = {**wanted, probed: job.simulator.simulate(inputs).potentials}
    difference = first_difference(found, wanted)
    skips = target.runs == "chip" and not target.host.read_every_step
    if difference is None and skips and len(network.shapes[-1]) == 1:
        found = runner.observations(network, inputs, target, end, every_step=False)
        if len(wrong := np.flatnonzero((found[probed] != wanted[probed])[:, -1].any(axis=1))):
            message = (
                f"Layer {last} is right when read in every step, and wrong when read only in "
                "the last. Set read_every_step = true under [host] in the target's file."
            )
            difference = Difference(last, network.steps - 1, int(wrong[0]), message)
    untested = tuple(n for n in range(1, last) if not wanted[n, SPIKE].any())
    against = target.name if netx_file is None else "NetX"
    return SelfTest(difference is None, against, len(inputs), difference, untested)


def _potentials(job: Job, inputs: Array, target: Target, end: float) -> Array:
    """These targets are the engine itself, so only what carries its output can differ."""
    if target.runs == "engine":
        return job.simulator.simulate(inputs).potentials
    with runner.traces(job.simulator, inputs, target, defaults.TIMEOUT, end) as batches:
        return np.concatenate([batch.potentials for batch in batches])

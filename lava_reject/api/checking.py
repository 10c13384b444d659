"""`check`: whether a network fits a target, and behaves the same there."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from lava_reject.arguments import defaults
from lava_reject.backends.jobs import NetworkLike, for_loihi
from lava_reject.backends.network_job import NetworkJob, settled
from lava_reject.backends.targets import check_integers
from lava_reject.data import Data
from lava_reject.data.classes import ClassNames
from lava_reject.data.setup import Sensor, Setup
from lava_reject.errors import InputError
from lava_reject.evaluation.fit_check import Check, can_run, check_fit
from lava_reject.evaluation.self_test import noise, run_self_test
from lava_reject.hardware.target import Target, load_target
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.storage.files import PathLike


def check(
    network: NetworkLike,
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
    framework: str | None = None,
    reset: str | None = None,
    spikes: str | None = None,
    neuron_dt: float | str | None = None,
    classes: int | None = None,
    class_names: ClassNames | None = None,
    download: bool = False,
) -> Check:
    """Estimate whether a network fits a target, from public sources.

    Args:
        network, target: As for `record`, but not a PyTorch model.
        data, rows: Measure overflow on these samples.
        policy: Count only the traffic that it needs, and set the network up as for its log.
        self_test: Whether to run a few `samples` on the target, and compare them with `fast`.
        netx: Self-test lava-dl's own loading of a `.net` file instead.
        deadline: The self-test raises `RunError` after so many seconds.
        encoder, steps, dt, readout, seed, sensor, time_unit, swap_xy, background, pixel_max,
            framework, reset, spikes, neuron_dt, classes, class_names, download: As for `record`.

    Returns:
        Whether it `fits`, its cores, each layer's ranges and headroom, and any findings.

    Example:
        print(lr.check("vgg7-nmnist", "oheo-gulch").cores)
    """
    network, target = for_loihi(network), load_target(target)
    setup = Setup.of(
        encoder, steps, dt, readout, seed, sensor=sensor, time_unit=time_unit,
        swap_xy=swap_xy, background=background, pixel_max=pixel_max,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    policy = None if policy is None else first_of(load_policy(policy))
    like = policy.spec if policy else None
    check_integers(target, like.setup if like else None)
    if netx and not (self_test and isinstance(network, str | Path) and Path(network).is_file()):
        raise InputError("netx is an option of the self-test, for a .net file.")
    if netx and readout == "integrator":
        raise InputError("NetX runs a file's own readout, so leave out the integrator.")
    if data is None:
        opened = settled(network, setup, like).network
        job = NetworkJob.of(opened, noise(opened, samples, seed or 0), None, False, Setup())
    else:
        job = NetworkJob.of(network, data, rows, download, setup, like, class_names)
    if policy is not None:
        policy.check(replace(job.spec, copies=policy.spec.copies))
    result = check_fit(job, target, policy, measured=data is not None)
    if not self_test or not (netx or can_run(job.simulator.network, target)):
        return result
    tested = run_self_test(job, target, network if netx else None, samples, deadline)
    return replace(result, self_test=tested)

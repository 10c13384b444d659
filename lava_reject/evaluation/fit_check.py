"""Whether a network fits a target: its cores, ranges, headroom and traffic."""

import math
from dataclasses import dataclass

from lava_reject.arguments.results import Result
from lava_reject.backends.network_job import NetworkJob
from lava_reject.errors import InputError
from lava_reject.evaluation.self_test import SelfTest
from lava_reject.hardware import fit
from lava_reject.hardware.chip_form import flushed_interval, reset_interval
from lava_reject.hardware.fit import Finding, LayerFit
from lava_reject.hardware.headroom import observed_peaks, worst_peaks
from lava_reject.hardware.target import Target
from lava_reject.hardware.traffic import Needs, Traffic
from lava_reject.network import Network
from lava_reject.policy import Policy


@dataclass(frozen=True, repr=False)
class Check(Result):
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


def can_run(network: Network, target: Target) -> bool:
    """Whether nothing but an overflow stands in its way."""
    return not any(finding.failure for finding in fit.findings(network, target))


def check_fit(job: NetworkJob, target: Target, policy: Policy | None, measured: bool) -> Check:
    """Headroom is `measured` on the job's data, unless that is made up."""
    built, limits = job.simulator.network, target.limits
    seen, largest = observed_peaks(job.simulator, job.inputs) if measured else (None, None)
    worst = worst_peaks(built, largest)
    found = fit.findings(built, target, job.inputs if measured else None, job.data.labels)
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
    )

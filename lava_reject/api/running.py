"""`run`: decide while a network runs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

from lava_reject.arguments.defaults import TIMEOUT
from lava_reject.backends.jobs import NetworkLike
from lava_reject.backends.targets import usual_target
from lava_reject.data import Data
from lava_reject.data.classes import ClassNames
from lava_reject.data.setup import Sensor, Setup
from lava_reject.evaluation.fallback import Classifier, check_fallback
from lava_reject.evaluation.live import fallback_for, job_for, samples_of
from lava_reject.evaluation.results import Evaluation
from lava_reject.evaluation.stream import Listeners, Stream
from lava_reject.hardware.target import Target, load_target
from lava_reject.monitoring.watch import Drift
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.report.decisions_file import Names, write_decisions
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def run(
    network: NetworkLike,
    data: Data,
    policy: Policy | Chain | PathLike,
    *,
    fallback: NetworkLike | Classifier | None = None,
    target: Target | PathLike | None = None,
    rows: slice | str | None = None,
    decisions: PathLike | None = None,
    on_decisions: Callable[[Decisions], None] | None = None,
    on_drift: Callable[[Drift], None] | None = None,
    watch: bool = True,
    reject_after_alarm: bool = False,
    names: bool = False,
    encoder: str | None = None,
    dt: float | str | None = None,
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
    timeout: float = TIMEOUT,
    overwrite: bool = False,
) -> Evaluation:
    """Run data through a network with a live rejector, the drift watch and the audit.

    The network is set up, and the data is read, as they were for the policy's log.

    Args:
        network, data, rows, download, timeout: As for `record`.
        target: As for `record`. By default `lava-cpu`, or `float` for a policy that was made there.
            A PyTorch model runs in torch.
        policy: What `calibrate` or `chain` made, or its file.
        fallback: For a chain: the second network, which runs on `fast`, or its function.
        decisions, names, reject_after_alarm, overwrite: As for `evaluate`.
        on_decisions: Gets the decisions in order, in small batches, while the run goes on.
        on_drift: Gets the drift watch's alarm, as soon as it is raised.
        watch: Whether to run the drift watch.
        encoder, dt, seed, sensor, time_unit, swap_xy, background, pixel_max, framework, reset,
            spikes, neuron_dt, classes, class_names: As for `record`, in place of the policy's. One
            from another simulator's log has none.

    Returns:
        The decisions, their coverage and risk, and the certificate's status.

    Example:
        result = lr.run("dcsnn-mnist", "new.npz", "mnist.policy", decisions="out.csv")
    """
    check_outputs(
        {"decisions file": decisions}, (network, data, policy, fallback, target), overwrite
    )
    policy = load_policy(policy)
    target = load_target(target or usual_target(network, first_of(policy).spec))
    check_fallback(policy, fallback, "the second network")
    setup = Setup.of(
        encoder, dt=dt, seed=seed, sensor=sensor, time_unit=time_unit, swap_xy=swap_xy,
        background=background, pixel_max=pixel_max,
        framework=framework, reset=reset, spikes=spikes, neuron_dt=neuron_dt, classes=classes,
    )  # fmt: skip
    given = network, data, rows, download, setup, class_names
    job = job_for(first_of(policy), *given, target, timeout)
    second = fallback_for(policy, fallback, job, data, rows)
    stream = Stream(policy, samples_of(job, policy), second, watch, reject_after_alarm)
    named = Names(job.data.class_names, job.data.file_names) if names else None
    with (
        job.backend as backend,
        closing(backend.assess(job.inputs, stream.decider, job.shift)) as batches,
        write_decisions(decisions, job.data.first_row, named, second is not None) as append,
    ):
        stream.take(batches, Listeners(append, on_decisions, on_drift))
    return stream.result()

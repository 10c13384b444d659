"""What a policy needs in order to work on a network that is running."""

from dataclasses import replace
from typing import Any

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.defaults import TIMEOUT
from lava_reject.backends.job import Job
from lava_reject.backends.jobs import NetworkLike, open_job
from lava_reject.backends.network_job import NetworkJob
from lava_reject.backends.targets import local_backend
from lava_reject.data import Data, row_ids
from lava_reject.data.classes import ClassNames
from lava_reject.data.dataset import Rows
from lava_reject.data.images import in_memory
from lava_reject.data.setup import Setup
from lava_reject.evaluation.fallback import Fallback
from lava_reject.evaluation.inputs import read_as_for
from lava_reject.evaluation.stream import Samples
from lava_reject.hardware.target import Target, load_target
from lava_reject.logs.identity import Identity
from lava_reject.policy import Decider, Policy
from lava_reject.policy.chain import Chain, Predictions


def job_for(
    policy: Policy,
    network: NetworkLike,
    data: Data,
    rows: Rows,
    download: bool,
    setup: Setup,
    class_names: ClassNames | None,
    target: Target,
    timeout: float,
) -> Job:
    """Set a network up as it was for the policy's log."""
    if policy.score.uses_copies:
        setup = replace(setup, shift=policy.spec.shift)
    job = open_job(network, data, rows, download, setup, policy.spec, class_names, target, timeout)
    policy.check(job.spec)
    return job


def samples_of(job: Job, policy: Policy | Chain) -> Samples:
    """Enough of a job's rows to find them among those that the policy has seen."""
    data, ids = job.data, row_ids(job.inputs)
    identity = Identity(ids, groups=data.groups)
    if any(seen.inputs is None for seen in policy.seen):  # It knows rows only by their traces.
        local = local_backend(job.source) if isinstance(job, NetworkJob) else job.backend
        traces = (batch for batch, _ in local.traces(job.inputs))
        identity = Identity.of(traces, ids, None, data.groups)
    known = job.trained_on(ids), "training_split" in job.columns, data.labels, data.first_row
    return Samples(identity, *known, data.file_names)


def fallback_for(
    policy: Policy | Chain, fallback: Any, first: Job, data: Data, rows: Rows
) -> Fallback | None:
    """A chain's function or second network, which runs only on the rows that it is asked about."""
    if isinstance(policy, Policy):
        return None
    if policy.second is None:
        inputs = in_memory(read_as_for(data, first.spec).take(rows)).inputs
        return Fallback.of_function(fallback, inputs, first.spec.classes)
    given = fallback, data, rows, False, Setup(), first.spec.class_names
    job = job_for(policy.second, *given, load_target("fast"), TIMEOUT)
    decider = Decider(policy.second, watch=False)

    def predict(chosen: Array) -> Predictions:
        batches = job.backend.assess(job.inputs[chosen], decider, job.shift)
        return Predictions.join(made for made, _ in batches)

    return Fallback(predict, job.trained_on(row_ids(job.inputs)))

"""`run`: decide while a network runs."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from lava_reject.api.evaluation import Evaluation
from lava_reject.api.job import Job
from lava_reject.choices import Setup
from lava_reject.data import Data
from lava_reject.defaults import TIMEOUT
from lava_reject.files import PathLike, check_output
from lava_reject.hardware.target import Target, load_target
from lava_reject.logs.identity import Identity
from lava_reject.network import Network
from lava_reject.parallel import in_threads
from lava_reject.policy import Decisions, Policy
from lava_reject.progress import progress
from lava_reject.report.decisions_file import write_decisions


def run(
    network: Network | PathLike,
    data: Data,
    policy: Policy | PathLike,
    *,
    target: Target | PathLike = "lava-cpu",
    rows: slice | str | None = None,
    decisions: PathLike | None = None,
    on_decisions: Callable[[Decisions], None] | None = None,
    encoder: str | None = None,
    dt: float | str | None = None,
    seed: int | None = None,
    download: bool = False,
    timeout: float = TIMEOUT,
) -> Evaluation:
    """Run `data` through a network with a live rejector.

    The encoder, steps, `dt` and readout are those that the policy's log was recorded with. A policy
    from another simulator's log does not know `encoder` and `dt`.

    `on_decisions` gets the decisions in order, in small batches, while the run goes on. A Lava run
    that sends nothing for `timeout` seconds counts as stuck.
    """
    if decisions is not None:
        check_output(decisions, network, data, policy)
    policy = Policy.load(policy)
    target = load_target(target)
    job = Job.of(network, data, rows, download, Setup.of(encoder, dt=dt, seed=seed), policy.spec)
    policy.check(job.simulator.spec)
    source: Any
    if target.runs == "engine":
        source = closing(_decide_fast(job, policy))
    else:
        from lava_reject.processes import runner

        source = runner.decisions(job.simulator, job.inputs, policy, target, timeout)
    parts = []
    with (
        source as batches,
        write_decisions(decisions, job.data.first_row) as append,
        progress("Running", len(job.data)) as advance,
    ):
        for made in batches:
            parts.append(made)
            append(made)
            advance(len(made))
            if on_decisions is not None:
                on_decisions(made)
    ids, trained_on = job.identify(job.inputs)
    identity = Identity(ids, groups=job.data.groups)
    if job.data.labels is not None and any(seen.inputs is None for seen in policy.seen):
        # The policy knows its rows only by their traces.
        identity = Identity.of(job.simulator.stream(job.inputs), ids, None, job.data.groups)
    return Evaluation.of(policy, Decisions.join(parts), job.data.labels, identity, trained_on)


def _decide_fast(job: Job, policy: Policy) -> Any:
    simulator = job.simulator

    def decide(rows: slice) -> Decisions:
        if policy.early is None:
            return policy.decide(simulator.simulate(job.inputs[rows]))
        batch = simulator.step_by_step(job.inputs[rows])
        return policy.decide(batch.traces, batch.advance)

    return in_threads(decide, simulator.batches(len(job.inputs), together=policy.early is not None))

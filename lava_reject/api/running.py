"""`run`: decide while a network runs."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lava_reject.api.evaluation import Evaluation
from lava_reject.arguments.arrays import Array
from lava_reject.arguments.defaults import TIMEOUT
from lava_reject.backends.job import Job
from lava_reject.data import Data, load_data
from lava_reject.data.setup import Setup
from lava_reject.evaluation.fallback import Classifier, ask, check_fallback
from lava_reject.evaluation.inputs import as_frames
from lava_reject.hardware.target import Target, load_target
from lava_reject.logs.identity import Identity
from lava_reject.monitoring.watch import Drift, Monitor, Watch
from lava_reject.network import Network
from lava_reject.policy import Decisions, Policy
from lava_reject.policy.chain import Chain, Predictions, first_of, load_policy
from lava_reject.report.decisions_file import write_decisions
from lava_reject.runtime.parallel import in_threads, spans
from lava_reject.runtime.progress import progress
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_output


def run(
    network: Network | PathLike,
    data: Data,
    policy: Policy | Chain | PathLike,
    *,
    fallback: Network | PathLike | Classifier | None = None,
    target: Target | PathLike = "lava-cpu",
    rows: slice | str | None = None,
    decisions: PathLike | None = None,
    on_decisions: Callable[[Decisions], None] | None = None,
    on_drift: Callable[[Drift], None] | None = None,
    watch: bool = True,
    names: bool = False,
    encoder: str | None = None,
    dt: float | str | None = None,
    seed: int | None = None,
    download: bool = False,
    timeout: float = TIMEOUT,
) -> Evaluation:
    """Run `data` through a network with a live rejector.

    The encoder, steps, `dt` and readout are those that the policy's log was recorded with. A policy
    from another simulator's log does not know `encoder` and `dt`.

    A chain needs its `fallback`: the second network, which runs on `fast`, or its function.

    `on_decisions` gets the decisions in order, in small batches, while the run goes on, and
    `on_drift` the alarm of the drift `watch` as soon as it is raised. A Lava run that
    sends nothing for `timeout` seconds counts as stuck.
    """
    if decisions is not None:
        check_output(decisions, network, data, policy, fallback)
    whole, target = load_policy(policy), load_target(target)
    check_fallback(whole, fallback, "the second network")
    policy, data = first_of(whole), load_data(data, download=download)
    if not watch:
        policy = replace(policy, watch=Watch())
    job = _job_for(policy, network, data, rows, Setup.of(encoder, dt=dt, seed=seed))
    identity, trained_on = _recognise(job, whole.seen)
    if isinstance(whole, Chain) and whole.second is not None:
        other = _job_for(whole.second, fallback, data, rows, Setup())
        trained_on |= other.identify(other.inputs)[1]
        second = partial(_simulated_opinions, whole.second, other)
    elif callable(fallback):
        inputs = as_frames(data, policy.spec).take(rows).inputs
        second = partial(ask, fallback, inputs, classes=policy.spec.classes)
    parts, passed, drift, first = [], [], Drift(), job.data.first_row
    new, done = identity.new_to(whole.seen, trained_on), 0
    watched = identity.one_of_each_group(new) & watch
    with (
        _live_decisions(job, policy, watched, target, timeout) as batches,
        write_decisions(
            decisions, first, job.data if names else None, fallback is not None
        ) as append,
        progress("Running", len(job.data)) as advance,
    ):
        for made, state in batches:
            if isinstance(whole, Chain):
                passed.append(~made.accepted)
                hard = done + np.flatnonzero(passed[-1])
                made = whole.settle(made, second(hard))
            parts.append(made)
            done += len(made)
            append(made, *passed[-1:])
            advance(len(made))
            if on_decisions is not None:
                on_decisions(made)
            if state.at is not None and not drift.alarm:
                drift = replace(state, at=first + state.at)
                if on_drift is not None:
                    on_drift(drift)
    known = job.data.labels, new, drift if watch else None
    result = Evaluation.of(
        whole, Decisions.join(parts), *known, None, np.concatenate(passed) if passed else None
    )
    return replace(result, watched_samples=int(watched.sum()))


def _simulated_opinions(stage: Policy, job: Job, rows: Array) -> Predictions:
    parts = (rows[span] for span in spans(len(rows), job.batch_size()))
    return Predictions.join(
        in_threads(lambda part: stage.decide(job.simulate(job.inputs[part])), parts)
    )


def _job_for(
    policy: Policy, network: Any, data: Data, rows: slice | str | None, setup: Setup
) -> Job:
    """Set a network up as it was for the policy's log."""
    if policy.score.uses_copies:
        setup = replace(setup, shift=policy.spec.shift)
    job = Job.of(network, data, rows, False, setup, policy.spec)
    policy.check(job.spec)
    return job


def _recognise(job: Job, seen: tuple[Identity, ...]) -> tuple[Identity, Array]:
    """Enough to find the samples among those `seen`; and which of them trained the network."""
    ids, trained_on = job.identify(job.inputs)
    if any(identity.inputs is None for identity in seen):
        # The policy knows its rows only by their traces.
        return Identity.of(job.simulator.stream(job.inputs), ids, None, job.data.groups), trained_on
    return Identity(ids, groups=job.data.groups), trained_on


def _live_decisions(
    job: Job, policy: Policy, watched: Array, target: Target, timeout: float
) -> AbstractContextManager[Iterator[tuple[Decisions, Drift]]]:
    """Start a run. Each batch comes with the state of the drift watch after it."""
    if target.runs == "engine":
        return closing(_decide_fast(job, policy, watched))
    from lava_reject.backends.lava import runner

    inputs = job.presented(job.inputs)
    return runner.decisions(job.simulator, inputs, policy, watched, target, timeout)


def _decide_fast(
    job: Job, policy: Policy, watched: Array
) -> Generator[tuple[Decisions, Drift], None, None]:
    def assess(rows: slice) -> tuple[Decisions, Array]:
        if policy.early is None:
            return policy.assess(job.simulate(job.inputs[rows]))
        batch = job.simulator.step_by_step(job.inputs[rows])
        return policy.assess(batch.traces, batch.advance)

    monitor = Monitor(policy.watch, watched=watched)
    with closing(
        in_threads(assess, spans(len(job.inputs), job.batch_size(policy.early is not None)))
    ) as batches:
        for made, signs in batches:
            monitor.observe(signs)
            yield made, monitor.drift

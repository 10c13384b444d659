"""A policy at work. Everything that decides, offline or live, drives a `Decider`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array, check_integer, integers
from lava_reject.errors import InputError
from lava_reject.logs import Traces
from lava_reject.logs.census import Census
from lava_reject.monitoring.audit import Audit, AuditResult
from lava_reject.monitoring.status import Status, status_of
from lava_reject.monitoring.watch import Drift, Monitor, Watch
from lava_reject.policy.decision import Decision, Decisions
from lava_reject.policy.lanes import Lanes
from lava_reject.policy.readings import as_array
from lava_reject.policy.rule import Rule

REMEMBERED = 2**20  # `feedback` can reach so many samples back.
_WAITING, _REJECTED, _LABELLED = 0, -1, -2  # In memory. An answer is its label plus 1.
_NO_WATCH = Watch()
_ONE_LANE = np.arange(1)


class Decided(NamedTuple):
    """What one step of a batch decided: the lanes, their samples' numbers, and the decisions.

    `signs` has a row for each, with what the drift watch reads.
    """

    lanes: Array
    samples: Array
    decisions: Decisions
    signs: Array


class Decider:
    """Answers, waits or rejects at each step, and runs the drift watch and the audit.

    Make one with `Policy.decider`. Samples are numbered from 0, in the order in which they start.
    `samples` counts those that have started, and `watched` those that the drift watch has had.
    `step_one`, `assess` and `review` serve the rejector and the backends.

    Example:
        decider = policy.decider()
        for potentials in trace:  # Each is shaped (classes,).
            if decision := decider.step(potentials):
                break
        decider.feedback(0, true_label)
        print(decision, decider.status)
    """

    def __init__(
        self,
        rule: Rule,
        lanes: int = 1,
        watch: bool = True,
        reject_after_alarm: bool = False,
        census: Census | None = None,
    ) -> None:
        """A `census` says which samples are evidence; by default, all are."""
        check_integer("lanes", lanes, 1)
        self.rule = rule if watch else replace(rule, watch=_NO_WATCH)
        self.samples = self.watched = 0
        self._monitor = Monitor(rule.watch) if watch else None
        self._audit = Audit(rule.certificate.risk) if rule.certificate else None
        self._rejects_after_alarm, self._census = reject_after_alarm, census
        self._numbers = np.zeros(lanes, np.int64)  # Of each lane's sample.
        self._newly_watched = self._newly_audited = 0

    def __repr__(self) -> str:
        return f"Decider({self.rule.name}, {self.samples:,} samples, status {self.status})"

    @property
    def drift(self) -> Drift:
        """The state of the drift watch. An alarm stays raised."""
        return self._monitor.drift if self._monitor else Drift()

    @property
    def audit(self) -> AuditResult:
        """The state of the audit. A refutation stands."""
        return self._audit.result if self._audit else AuditResult()

    @property
    def status(self) -> Status | None:
        """`refuted`, `drifted`, `unchecked` or `consistent`; None if there is no certificate."""
        if self.rule.certificate is None:
            return None
        checked = self._newly_watched, self._newly_audited
        return status_of(self.rule.certificate.risk, self.audit, self.drift.alarm, *checked)

    def step(
        self,
        potentials: ArrayLike | None = None,
        spikes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        *,
        top_neurons: ArrayLike | None = None,
    ) -> Decision | None:
        """Take one step of one sample. The call after a decision starts the next sample.

        Each argument is an array or a tensor. A policy that uses shifted copies takes each sample's
        steps and then each copy's, and decides after the last.

        Args:
            potentials: The readout's, shaped (classes,). For a pooled readout, every neuron's.
            spikes: This step's output spikes, shaped (classes,), if the policy's log had `spikes`.
            features: This step's spikes into the last synapse, which are summed. Features that are
                known only for the whole sample are passed once, in its last step.
            top_neurons: For a pooled readout whose `potentials` are the classes': (ranks,).

        Returns:
            The decision, or None to wait.
        """
        decided = self.step_one(potentials, spikes, features, top_neurons)
        return None if decided is None else decided.decisions[0]

    def step_one(self, potentials: Any, spikes: Any, features: Any, top: Any) -> Decided | None:
        """`step`, with all that `step_batch` would return."""
        step = int(self._lanes.clock[0])
        self._lanes.add(0, potentials, spikes, features, top)
        if not step:
            self._numbers[0] = self._start(1)[0]
        return self._decide(_ONE_LANE, step)

    def step_batch(
        self,
        potentials: ArrayLike | None = None,
        spikes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        *,
        top_neurons: ArrayLike | None = None,
        lanes: ArrayLike | None = None,
    ) -> Decided:
        """Take one step in several lanes. Each holds one sample, and is at a step of its own.

        A lane's call after its decision starts its next sample, so reset its network in between.

        Args:
            potentials, spikes, features, top_neurons: As for `step`, with a row for each lane.
            lanes: The lanes that these rows are for, of those that `Policy.decider(lanes=N)` made.
                A mask will do. By default, all. The others wait.

        Returns:
            The `lanes` that were decided in this step, their `samples` and their `decisions`.

        Example:
            decider, waiting = policy.decider(lanes=64), np.arange(64)
            for potentials in steps:  # Each is shaped (64, classes).
                done = decider.step_batch(potentials[waiting], lanes=waiting)
                waiting = np.setdiff1d(waiting, done.lanes)
        """
        given = self._listed(lanes)
        steps, parts = self._lanes.clock[given], []
        if len(given):
            self._lanes.add(given, potentials, spikes, features, top_neurons)
        self._numbers[given[steps == 0]] = self._start(int((steps == 0).sum()))
        for step in np.unique(steps).tolist():
            if decided := self._decide(given[steps == step], step):
                parts.append(decided)
        if not parts:
            return Decided(given[:0], given[:0], Decisions.empty(0), np.zeros((0, 1)))
        done, samples, decisions, signs = zip(*parts, strict=True)
        return Decided(
            np.concatenate(done),
            np.concatenate(samples),
            Decisions.join(decisions),
            np.vstack(signs),
        )

    def abandon(self, lanes: ArrayLike | None = None) -> None:
        """Drop the samples that are in flight, in all lanes or in some. They count as rejected."""
        given = self._listed(lanes)
        given = given[self._lanes.clock[given] > 0]
        self._answers[self._numbers[given] % len(self._answers)] = _REJECTED
        self._lanes.clear(given)

    def feedback(self, sample: ArrayLike, label: ArrayLike) -> None:
        """Give the audit the true label of a decided sample, or of each of several.

        Label all samples or a random choice of them, but not just the suspicious ones. A rejected
        sample, or one that has had its label, changes nothing.

        Args:
            sample: Its number, from 0 in the order in which samples started.
            label: Its class, or -1 for an input of no class, to which any answer is wrong.
        """
        if not self.samples:
            raise InputError("No sample has started yet.")
        oldest = max(self.samples - len(self._answers), 0)
        samples = integers("sample", as_array(sample), oldest, self.samples - 1, np.int64).ravel()
        labels = integers(
            "label", as_array(label), -1, self.rule.spec.classes - 1, np.int64
        ).ravel()
        if len(samples) != len(labels):
            raise InputError(f"There are {len(samples)} samples, but {len(labels)} labels.")
        answers = self._answers[samples % len(self._answers)]
        if (answers == _WAITING).any():
            raise InputError(f"Sample {samples[answers == _WAITING][0]} has no decision yet.")
        self._answers[samples % len(self._answers)] = _LABELLED
        counts = np.zeros(len(samples), np.bool_)
        counts[np.unique(samples, return_index=True)[1]] = True
        counts &= answers > 0
        samples, wrong = samples[counts], (answers - 1 != labels)[counts]
        self._newly_audited += int(self._marked("unseen", samples, True).sum())
        if self._audit is not None:
            self._audit.observe(samples, wrong, self._marked("replayed", samples, False))

    def assess(
        self, traces: Traces, advance: Callable[[Array, int], None] | None = None
    ) -> tuple[Decisions, Array]:
        """The decisions on a batch that starts together, and their signs, for `review`.

        It changes nothing, so threads may share it. Before each step, `advance(rows, step)` lets a
        backend compute that step of the rows that are still waiting.
        """
        rule, waiting = self.rule, np.arange(len(traces))
        rule.check(traces.spec)
        decisions, signs = Decisions.empty(len(traces)), np.zeros((len(traces), 0))
        for step in range(rule.spec.steps):
            if advance is not None and len(waiting):
                advance(waiting, step)
            if not (len(waiting) and rule.can_decide_at(step)):
                continue
            # Copying out the waiting rows pays only at the last step, where the score is costly.
            some = step == rule.spec.steps - 1 and len(waiting) < len(traces)
            decided, made, found = rule.decide_at(traces[waiting] if some else traces, step)
            rows = waiting if some else np.flatnonzero(decided)
            still = decisions.reason[rows] == 0
            if not signs.shape[1]:
                signs = np.zeros((len(traces), found.shape[1]))
            decisions.put(rows[still], made.take(still))
            signs[rows[still]] = found[still]
            waiting = np.flatnonzero(decisions.reason == 0)
        return decisions, signs

    def review(
        self, decisions: Decisions, signs: Array, samples: Array | None = None
    ) -> tuple[Decisions, Array]:
        """Show decisions to the drift watch, and keep their answers for the audit.

        `samples` are their numbers; by default, the next ones. It returns the decisions that stand,
        and the evidence of drift after each sample that was watched.
        """
        if samples is None:
            samples = self._start(len(decisions))
        self.samples = max(self.samples, int(samples.max(initial=-1)) + 1)
        answers = np.where(decisions.accepted, decisions.label + 1, _REJECTED)
        self._answers[samples % len(self._answers)] = answers
        after = np.full(len(samples), self.drift.alarm or self.audit.refuted)
        evidence = signs[:0]
        if self._monitor is not None and (watched := self._marked("watched", samples, True)).any():
            evidence = self._monitor.observe(signs[watched], samples[watched])
            self.watched += int(watched.sum())
            self._newly_watched += int(self._marked("unseen", samples[watched], True).sum())
            after[1:] |= (samples[:-1] == self.drift.at).cumsum() > 0
        return decisions.withheld(after) if self._rejects_after_alarm else decisions, evidence

    @cached_property
    def _lanes(self) -> Lanes:
        return Lanes(self.rule, len(self._numbers))

    @cached_property
    def _answers(self) -> Array:
        return np.zeros(max(REMEMBERED, len(self._census.new) if self._census else 0), np.int32)

    def _listed(self, lanes: Any) -> Array:
        """From a list of lanes or a mask of them; None stands for all."""
        every = np.arange(len(self._numbers))
        given = np.asarray(
            every if lanes is None else lanes.cpu() if hasattr(lanes, "cpu") else lanes
        )
        if given.dtype == np.bool_ and given.shape == every.shape:
            return every[given]
        given = integers("lanes", given, 0, len(every) - 1, np.int64)
        if given.ndim != 1 or len(np.unique(given)) < len(given):
            raise InputError("lanes must list different lanes, one for each row.")
        return given

    def _start(self, count: int) -> Array:
        numbers = np.arange(self.samples, self.samples + count)
        self._answers[numbers % len(self._answers)] = _WAITING
        self.samples += count
        return numbers

    def _decide(self, lanes: Array, step: int) -> Decided | None:
        """`step` counts on through any copies."""
        step -= self.rule.copies * self.rule.spec.steps
        if step < 0 or not self.rule.can_decide_at(step):
            return None
        decided, made, signs = self.rule.decide_at(self._lanes.traces(lanes), step)
        if not len(made):
            return None
        lanes = lanes[decided]
        self._lanes.clear(lanes)
        samples = self._numbers[lanes]
        return Decided(lanes, samples, self.review(made, signs, samples)[0], signs)

    def _marked(self, mask: str, samples: Array, otherwise: bool) -> Array:
        """One of the census's masks. Samples past its end are like its last."""
        if self._census is None:
            return np.full(len(samples), otherwise)
        return getattr(self._census, mask).take(samples, mode="clip")

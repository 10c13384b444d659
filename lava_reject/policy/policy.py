"""A fitted score with its thresholds and its certificate, in one file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import Array, integers
from lava_reject.logs import ProbeLog, Traces
from lava_reject.logs.identity import Identity
from lava_reject.policy.decider import Decider
from lava_reject.policy.decision import Decisions
from lava_reject.policy.readings import whole_traces
from lava_reject.policy.rule import Rule
from lava_reject.scores import registry  # noqa: F401 (it gives every score its schema)
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike
from lava_reject.storage.schemas import stored

_LARGEST_TRACE = 2**28


@stored("Policy")
@dataclass(frozen=True, eq=False, repr=False)
class Policy(Rule):
    """When to answer, wait or reject. `calibrate` makes one, and `Policy.load` reads one.

    Attributes:
        name, score, threshold: At the last step, it answers where the score reaches the threshold.
        spec: The traces that it is for: their steps, classes, features and class names.
        early: The models that decide before the last step, if it exits early.
        certificate: Its bound on the risk, if it has one.
        watch: What the drift watch compares a stream with.
        seen: Hashes of the rows that fitted it, calibrated it or are its reference.
        operations: The mean synaptic operations in each step, where the log counted them.
        held_out: Whether the user said that the network did not train on a training split.

    Example:
        policy = lr.Policy.load("mnist.policy")
        decisions = policy.decide(potentials)  # Shaped (samples, steps, classes).
    """

    seen: tuple[Identity, ...] = ()
    operations: Array | None = None
    held_out: bool = False

    def __repr__(self) -> str:
        spec, proof = self.spec, self.certificate
        promise = "no certificate"
        if proof is not None:
            promise = (
                f"risk at most {100 * proof.risk:g}% at {100 * proof.confidence:g}% confidence"
            )
        timing = "early exit within " * (self.early is not None) + f"{spec.steps} steps"
        return f"Policy({self.name}, {promise}, {timing}, {spec.classes} classes)"

    def decider(
        self, lanes: int = 1, *, watch: bool = True, reject_after_alarm: bool = False
    ) -> Decider:
        """A `Decider`, which takes a network's steps as they come.

        Args:
            lanes: How many samples `step_batch` may have in flight.
            watch: Whether to run the drift watch.
            reject_after_alarm: Whether to reject every sample after an alarm or a refutation.
        """
        return Decider(self, lanes, watch, reject_after_alarm)

    def decide(
        self,
        traces: Traces | ProbeLog | ArrayLike | None = None,
        spikes: ArrayLike | None = None,
        features: ArrayLike | None = None,
        *,
        top_neurons: ArrayLike | None = None,
        axes: str | Sequence[str] | None = None,
    ) -> Decisions:
        """Decide on whole traces, as a `Decider` would step by step. It watches nothing.

        Args:
            traces: Potentials shaped (samples, steps, classes), as an array or a tensor; or
                `Traces`, or a log. For a pooled readout, every neuron's potentials.
            spikes: Each step's output spikes, in the same shape, if the policy's log had them.
            features: Shaped (samples, features), if the score uses them.
            top_neurons: For a pooled readout's class potentials: (samples, steps, ranks).
            axes: Another order for potentials and spikes, such as `"steps,samples,classes"`.
        """
        if not isinstance(traces, Traces | ProbeLog):
            traces = whole_traces(self, traces, spikes, features, top_neurons, axes)
        chunks = [traces] if isinstance(traces, Traces) else traces.chunks()
        return Decisions.join([Decider(self, watch=False).assess(chunk)[0] for chunk in chunks])

    def assess(self, traces: Traces | ArrayLike) -> tuple[Decisions, Array]:
        """Like `decide`, with the signs that a `Monitor` observes, shaped (samples, signs)."""
        if not isinstance(traces, Traces):
            traces = whole_traces(self, traces, None, None, None, None)
        return Decider(self).assess(traces)

    def save(self, path: PathLike) -> None:
        """Write the policy to one file, atomically."""
        archive.save(path, "policy", self)

    @classmethod
    def load(cls, source: Policy | PathLike) -> Policy:
        """Read the file that `save` or `calibrate` wrote. It runs no code that the file names."""
        if isinstance(source, Policy):
            return source
        return archive.load(source, {"policy": Policy}, Policy.try_out)

    def try_out(self) -> None:
        """Decide on a made-up trace, so that a damaged file fails as it loads and not in a run."""
        spec, threshold = self.spec, float(self.threshold)
        size = spec.steps * (spec.classes + spec.ranks) + spec.features + spec.copies
        if min(spec.steps, spec.classes - 1) < 1 or size > _LARGEST_TRACE or np.isnan(threshold):
            raise ValueError("its traces or its threshold make no sense")
        if (self.uses_ranks and not spec.pooled) or (self.reads_features and not spec.features):
            raise ValueError("it reads ranks or features that its traces lack")
        if self.operations is not None and self.operations.shape != (spec.steps,):
            raise ValueError("its operations are not one for each step")
        if spec.neuron_classes is not None:
            neurons = integers("neuron_classes", spec.neuron_classes, 0, spec.classes - 1, int)
            if neurons.ndim != 1 or not 0 < spec.ranks <= len(neurons):
                raise ValueError("its traces rank neurons that they lack")
        if spec.resting is not None and spec.resting.shape != (spec.steps, spec.classes):
            raise ValueError("its resting potentials are not one for each step and class")
        for scale in (self.watch.centre, self.watch.spread):
            if scale is not None and (scale.ndim != 2 or len(scale) != spec.classes):
                raise ValueError("its drift watch is not scaled for each class")
        if (early := self.early) is not None:
            right, accept, prefix = early.right_models, early.accept_models, early.prefix_classifier
            whole = right.shape[:-1] == accept.shape[:-1] == (spec.steps - 1,) and right.shape[1]
            if not whole or (prefix and len(prefix.centre) < spec.steps - 1):
                raise ValueError("its early exit lacks a model for some step")
        ramp = np.ones((1, spec.steps, 1), np.int32) * np.arange(spec.classes, dtype=np.int32)
        traces = Traces(
            spec,
            ramp,
            np.zeros((1, spec.steps, spec.ranks), np.int32) if spec.pooled else None,
            np.ones((1, spec.features), np.uint8) if spec.features else None,
            spike_counts=ramp if spec.spiking else None,
            copies=np.zeros((1, spec.copies, 3), np.float32),
        )
        for step in range(spec.steps)[-2:]:
            self.can_decide_at(step)
            self.decide_at(traces, step)
        self.decider().review(*self.assess(traces))

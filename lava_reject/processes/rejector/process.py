"""The Process that answers, waits or rejects."""

from dataclasses import replace

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs.census import Census
from lava_reject.policy import Decider
from lava_reject.policy.rule import Rule
from lava_reject.processes.messages import DECISION_FIELDS, DRIFT_FIELDS
from lava_reject.processes.probe.process import Probe


class Rejector(AbstractProcess):
    """Applies a policy to a probe's stream, and sends decisions out of `decision_out`.

    A message holds `DECISION_FIELDS`; `read_decisions` turns messages into `Decisions`. In a step
    without a decision it sends zeros, as Lava's sinks expect, unless `every_step` is false.

    With each message it sends the drift watch's state out of `drift_out`, for `read_drift`. With
    each decision, `signs_out` gives what the watch reads, for a `Monitor` elsewhere.

    Args:
        policy: What decides. One that uses shifted copies takes each sample followed by its copies.
        probe: The probe to listen to. Its ports are connected here.
        watched: A mask of the samples that the watch counts; by default, all do.
        reject_after_alarm: Whether to reject every sample after the watch's alarm.

    Example:
        rejector = Rejector(policy, probe)
        rejector.decision_out.connect(sink.inp)
    """

    def __init__(
        self,
        policy: Rule,
        probe: Probe,
        *,
        every_step: bool = True,
        watched: Array | None = None,
        reject_after_alarm: bool = False,
    ) -> None:
        policy.check(replace(probe.spec, copies=policy.spec.copies))
        if policy.score.uses_copies and not probe.spec.features:
            raise InputError(
                "The policy compares the features of shifted copies; the probe has none."
            )
        features = policy.reads_features and probe.spec.features > 0
        census = None if watched is None else Census.watching(watched)
        rule = replace(policy, spec=replace(policy.spec, counted=False))  # It gets no spikes then.
        decider = Decider(rule, reject_after_alarm=reject_after_alarm, census=census)
        super().__init__(decider=decider, spec=probe.spec, every_step=every_step, features=features)
        signs = len(policy.watch.names) if features or policy.watch.reference is None else 1
        self.signs_out = OutPort(shape=(signs,))
        self.inp = InPort(shape=probe.out.shape)
        self.features_in = InPort(shape=probe.features_out.shape)
        self.decision_out = OutPort(shape=(len(DECISION_FIELDS),))
        self.drift_out = OutPort(shape=(len(DRIFT_FIELDS),))
        self.latency = probe.latency
        self._probe = [probe]  # In a list, or Lava would take the probe for a sub-process.

    def _post_init(self) -> None:
        super()._post_init()  # Ports can be connected only once Lava has adopted them.
        probe = self._probe.pop()
        probe.out.connect(self.inp)
        if self.proc_params["features"]:
            probe.features_out.connect(self.features_in)

"""The Process that answers, waits or rejects."""

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess

from lava_reject.policy import Policy
from lava_reject.processes.messages import DECISION_FIELDS
from lava_reject.processes.probe.process import Probe


class Rejector(AbstractProcess):
    """Applies a policy to a probe's stream, and sends decisions out of `decision_out`.

    A message holds `DECISION_FIELDS`; `read_decisions` turns messages into `Decisions`. In a step
    without a decision it sends zeros, as Lava's sinks expect, unless `every_step` is false.
    """

    def __init__(self, policy: Policy, probe: Probe, *, every_step: bool = True) -> None:
        policy.check(probe.spec)
        super().__init__(policy=policy, spec=probe.spec, every_step=every_step)
        self.inp = InPort(shape=probe.out.shape)
        self.features_in = InPort(shape=probe.features_out.shape)
        self.decision_out = OutPort(shape=(len(DECISION_FIELDS),))
        self.latency = probe.latency
        self._probe = [probe]  # In a list, or Lava would take the probe for a sub-process.

    def _post_init(self) -> None:
        super()._post_init()  # Ports can be connected only once Lava has adopted them.
        probe = self._probe.pop()
        probe.out.connect(self.inp)
        if self.proc_params["policy"].uses_features:
            probe.features_out.connect(self.features_in)

"""The rejector on a CPU."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.processes.messages import ACTIVE, SAMPLE, TraceBuffer, decision_message
from lava_reject.processes.rejector.process import Rejector


@implements(proc=Rejector, protocol=LoihiProtocol)
@requires(CPU)
class RejectorModel(PyLoihiProcessModel):
    inp: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)
    features_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32)
    decision_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.policy, self.spec = proc_params["policy"], proc_params["spec"]
        self.every_step = proc_params["every_step"]
        self.buffer = TraceBuffer(self.spec)
        self.undecided = 0  # The first sample that has no decision yet.

    def run_spk(self) -> None:
        message = self.inp.recv()
        if message[ACTIVE]:
            sample, step = int(message[SAMPLE]), self.buffer.add(message)
            has_features = self.policy.uses_features and step == self.spec.steps - 1
            features = self.features_in.recv() if has_features else None
            if sample >= self.undecided and self.policy.can_decide_at(step):
                decided, decisions = self.policy.decide_at(self.buffer.traces(features), step)
                if decided[0]:
                    self.undecided = sample + 1
                    self.decision_out.send(decision_message(sample, decisions))
                    return
        if self.every_step:
            self.decision_out.send(np.zeros(self.decision_out.shape))

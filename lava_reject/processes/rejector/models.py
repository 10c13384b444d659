"""The rejector on a CPU."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.processes.judge import Judge
from lava_reject.processes.messages import drift_message
from lava_reject.processes.rejector.process import Rejector


@implements(proc=Rejector, protocol=LoihiProtocol)
@requires(CPU)
class RejectorModel(PyLoihiProcessModel):
    inp: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)
    features_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32)
    decision_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)
    drift_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.judge = Judge(proc_params["policy"], proc_params["spec"], proc_params["watched"])
        self.every_step, self.features = proc_params["every_step"], proc_params["features"]
        self.drift_every_step = self.every_step and proc_params["drift_every_step"]

    def run_spk(self) -> None:
        judge = self.judge
        decision = judge.hear(self.inp.recv(), self.features_in.recv if self.features else None)
        if decision is not None or self.every_step:
            self.decision_out.send(
                np.zeros(self.decision_out.shape) if decision is None else decision
            )
        if decision is not None or self.drift_every_step:
            self.drift_out.send(drift_message(judge.monitor.drift, judge.policy))

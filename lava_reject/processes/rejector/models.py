"""The rejector on a CPU."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.arguments.arrays import Array
from lava_reject.policy.decider import Decided
from lava_reject.processes.messages import (
    ACTIVE,
    SAMPLE,
    STEP,
    decision_message,
    drift_message,
    message_parts,
)
from lava_reject.processes.rejector.process import Rejector


@implements(proc=Rejector, protocol=LoihiProtocol)
@requires(CPU)
class RejectorModel(PyLoihiProcessModel):
    inp: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)
    features_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32)
    decision_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)
    drift_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)
    signs_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.decider, self.spec = proc_params["decider"], proc_params["spec"]
        self.every_step, self.features = proc_params["every_step"], proc_params["features"]
        self.parts, self.width = message_parts(self.spec), 1 + self.decider.rule.copies
        self.counts = np.zeros(0)  # Of the output spikes, up to the step before.
        self.undecided = 0  # The first sample that has no decision yet.

    def run_spk(self) -> None:
        message = self.inp.recv()
        decided = self.hear(message) if message[ACTIVE] else None
        if decided is not None:
            self.decision_out.send(decision_message(self.undecided, decided.decisions))
            self.signs_out.send(decided.signs[0])
            self.undecided += 1
        elif self.every_step:
            self.decision_out.send(np.zeros(self.decision_out.shape))
        if self.drift_out.csp_ports and (decided is not None or self.every_step):
            self.drift_out.send(drift_message(self.decider.drift, self.decider.rule))

    def hear(self, message: Array) -> Decided | None:
        """A sample that was decided early may still be running, and is then ignored."""
        last = message[STEP] == self.spec.steps - 1
        features = self.features_in.recv() if self.features and last else None
        if message[SAMPLE] // self.width < self.undecided:
            return None
        potentials, top, counts = (message[part] for part in self.parts)
        spikes = None
        if self.spec.spiking:
            spikes, self.counts = counts - (self.counts if message[STEP] else 0), counts
        return self.decider.step_one(potentials, spikes, features, top)

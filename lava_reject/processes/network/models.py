"""The network on a CPU, through the engine."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.engine.simulator import Simulator, Stepper
from lava_reject.processes.feedback import Clock, just_decided
from lava_reject.processes.network.process import FastNetwork


@implements(proc=FastNetwork, protocol=LoihiProtocol)
@requires(CPU)
class FastNetworkModel(PyLoihiProcessModel):
    s_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)
    v_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    s_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    votes_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    decision_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.spiking = proc_params["network"].spiking
        self.stepper = Stepper(Simulator(proc_params["network"]), tallied=self.spiking)
        self.clock = Clock(proc_params["network"].steps)

    def run_spk(self) -> None:
        self.clock.tick(cut=just_decided(self, self.clock.sample))
        v, spikes = self.stepper.step(self.s_in.recv(), first=self.clock.step == 0)
        self.v_out.send(v)
        self.s_out.send(spikes)
        if self.spiking:
            self.votes_out.send(self.stepper.readout_spikes())

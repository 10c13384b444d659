"""The state reader on a CPU."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyOutPort, PyRefPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.processes.reader.process import StateReader


@implements(proc=StateReader, protocol=LoihiProtocol)
@requires(CPU)
class StateReaderModel(PyLoihiProcessModel):
    state: PyRefPort = LavaPyType(PyRefPort.VEC_DENSE, np.float64)
    out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.value = np.zeros(proc_params["shape"])

    def run_spk(self) -> None:
        self.out.send(self.value)

    def post_guard(self) -> bool:
        return (self.time_step - 1) % self.proc_params["interval"] == self.proc_params["offset"]

    def run_post_mgmt(self) -> None:
        self.value = self.state.read()

"""The sink for decisions, on a CPU."""

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.arguments.arrays import Array
from lava_reject.processes.messages import DECIDED, SAMPLE
from lava_reject.processes.sink.process import DecisionSink


@implements(proc=DecisionSink, protocol=LoihiProtocol)
@requires(CPU)
class DecisionSinkModel(PyLoihiProcessModel):
    inp: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)
    table: Array = LavaPyType(np.ndarray, np.float64)

    def run_spk(self) -> None:
        message = self.inp.recv()
        if message[DECIDED] and message[SAMPLE] < len(self.table):
            self.table[int(message[SAMPLE])] = message

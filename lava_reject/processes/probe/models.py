"""The probe on a CPU."""

from collections import deque
from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.logs.foreign import sign_extended
from lava_reject.processes.feedback import Clock, just_decided
from lava_reject.processes.messages import HEADER, message_parts
from lava_reject.processes.probe.process import Probe


@implements(proc=Probe, protocol=LoihiProtocol)
@requires(CPU)
class ProbeModel(PyLoihiProcessModel):
    v_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)
    s_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)
    votes_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)
    decision_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)
    out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.float64)
    features_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.spec, self.summariser = proc_params["spec"], proc_params["summariser"]
        self.unsigned = proc_params["unsigned"]
        self.clock = Clock(proc_params["interval"], proc_params["delay"])
        self.counts = np.zeros(max(self.spec.features, 1), np.int32)
        # Spikes reach the probe before the potentials that they cause.
        self.waiting = deque([self.counts.copy()] * proc_params["lead"])
        readout = self.summariser.readout
        self.neuron_classes = np.repeat(readout.classes, readout.sites)
        self.votes = np.zeros(self.spec.classes)
        self.voting: deque[Any] = deque([self.votes.copy()] * proc_params["lag"])
        self.parts = message_parts(self.spec)

    def run_spk(self) -> None:
        clock, spec = self.clock, self.spec
        clock.tick(cut=just_decided(self, clock.sample))
        v = self.v_in.recv()
        if self.unsigned:
            v = sign_extended(v.astype(np.int32))
        active = 0 <= clock.step < spec.steps
        message = np.zeros(self.out.shape)
        potentials, top, votes = self.parts
        if spec.spiking:
            spikes = self.votes_in.recv() != 0
            self.voting.append(np.bincount(self.neuron_classes, spikes, spec.classes))
            self.votes = self.voting.popleft() + (self.votes if clock.step else 0)
        if active:
            message[:HEADER] = 1, clock.sample, clock.step
            self.summariser.fill(v, message[potentials], message[top])
            if spec.spiking:
                message[votes] = self.votes
        self.out.send(message)
        if spec.features:
            self.waiting.append(self.s_in.recv())
            if clock.step == 0:
                self.counts[:] = 0
            self.counts += self.waiting.popleft() != 0
            if clock.step == spec.steps - 1:
                self.features_out.send(self.counts)

"""The source on a CPU."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

from lava_reject.arguments.arrays import Array
from lava_reject.processes.feedback import Clock, just_decided
from lava_reject.processes.source.process import Source


@implements(proc=Source, protocol=LoihiProtocol)
@requires(CPU)
class SourceModel(PyLoihiProcessModel):
    s_out: PyOutPort = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    decision_in: PyInPort = LavaPyType(PyInPort.VEC_DENSE, np.float64)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.network = proc_params["network"]
        self.samples = _samples(proc_params["inputs"], proc_params["filler"])
        self.paced = proc_params["interval"] is not None
        self.clock = Clock(proc_params["interval"] or self.network.steps)
        self.frames = np.zeros((0, 0), np.int32)

    def run_spk(self) -> None:
        clock = self.clock
        decided = just_decided(self, clock.sample)
        clock.tick(cut=decided and not self.paced)
        if clock.step == 0 and (sample := next(self.samples, None)) is not None:
            shape = self.s_out.shape[::-1]  # Lava's order of axes is the reverse of ours.
            self.frames = (
                self.network.encode(sample).frames(0, math.prod(shape)).reshape(-1, *shape)
            )
        elif decided or clock.step == 0:
            self.frames = self.frames[:0]
        blank = clock.step >= len(self.frames)
        self.s_out.send(
            np.zeros(self.s_out.shape, np.int32) if blank else self.frames[clock.step].T
        )


def _samples(inputs: Any, filler: int) -> Iterator[Array]:
    for batch in (
        (inputs.recv() for _ in itertools.count()) if hasattr(inputs, "recv") else [inputs]
    ):
        for row in range(len(batch) + filler):
            yield batch[min(row, len(batch) - 1) :][:1]

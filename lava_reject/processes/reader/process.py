"""The Process that turns a neuron's state into a stream."""

from lava.magma.core.process.ports.ports import OutPort, RefPort
from lava.magma.core.process.process import AbstractProcess


class StateReader(AbstractProcess):
    """Reads the Var at `state` after each step, and sends it out of `out` in the next.

    It is the CPU's counterpart of Intel's `embedded_io.state.Read`, and adds a step as that does.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape=shape)
        self.state = RefPort(shape=shape)
        self.out = OutPort(shape=shape)

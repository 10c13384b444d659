"""The Process that turns a neuron's state into a stream."""

from lava.magma.core.process.ports.ports import OutPort, RefPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var


class StateReader(AbstractProcess):
    """Reads a Var after each step, and sends it out of `out` in the next.

    With an `interval`, it reads only after the steps with (step - 1) mod `interval` = `offset`, and
    sends the last value that it read. It is the CPU's counterpart of Intel's `state.Read`.
    """

    def __init__(self, shape: tuple[int, ...], interval: int = 1, offset: int = 0) -> None:
        super().__init__(shape=shape, interval=interval, offset=offset)
        self.state = RefPort(shape=shape)
        self.out = OutPort(shape=shape)

    def connect_var(self, var: Var) -> None:
        self.state.connect_var(var)

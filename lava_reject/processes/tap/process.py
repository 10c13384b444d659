"""The Process that passes a stream on to the host."""

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess


class Tap(AbstractProcess):
    """Sends what comes in at `inp` straight out of `out`, which can lead out of Lava."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.inp = InPort(shape=(size,))
        self.out = OutPort(shape=(size,))

"""The Process that feeds samples to a network."""

import math
from multiprocessing.connection import Connection

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess

from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.network import Network
from lava_reject.processes.messages import DECISION_FIELDS


class Source(AbstractProcess):
    """Encodes `inputs` and sends one flat frame a step out of `s_out`; then zeros.

    With an `interval`, a sample starts every so many steps, and the steps past its last are
    blank. Without one, each sample follows the last at once. `prepared` inputs are what
    `Network.prepare` returned. They may come in batches through a `Connection`, and
    each is followed by `filler` repeats of its last sample.

    Connect a rejector's `decision_out` to `decision_in`, and a decided sample stops: its input
    goes quiet, or, without an interval, the next sample starts.
    """

    def __init__(
        self,
        network: Network,
        inputs: Array | Connection,
        *,
        interval: int | None = None,
        prepared: bool = False,
        filler: int = 0,
    ) -> None:
        if interval is not None:
            check_integer("interval", interval, network.steps)
        inputs = inputs if prepared or isinstance(inputs, Connection) else network.prepare(inputs)
        super().__init__(network=network, inputs=inputs, interval=interval, filler=filler)
        self.s_out = OutPort(shape=(math.prod(network.input_shape),))
        self.decision_in = InPort(shape=(len(DECISION_FIELDS),))

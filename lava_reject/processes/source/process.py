"""The Process that feeds samples to a network."""

import math
from multiprocessing.connection import Connection

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess

from lava_reject.arguments.arrays import Array, check_integer
from lava_reject.network import Network
from lava_reject.processes.messages import DECISION_FIELDS


class Source(AbstractProcess):
    """Encodes samples and sends one frame a step out of `s_out`; then zeros.

    Connect a rejector's `decision_out` to `decision_in`, and a decided sample stops: its input
    goes quiet, or, without an interval, the next sample starts.

    Args:
        network: Gives the encoder, the steps and the shape of a frame.
        inputs: Images shaped (samples, *image), or spikes shaped (samples, steps, *input_shape).
            Prepared ones may come in batches through a `Connection`.
        interval: A sample starts every so many steps, and the steps past its last are blank.
            Without one, each sample follows the last at once.
        prepared: Whether `inputs` are what `Network.prepare` returned.
        filler: Each batch is followed by so many repeats of its last sample.
        images: Send frames shaped (width, height, channels), as Lava's Conv takes them.
            Otherwise they are flat, in torch's order.

    Example:
        source = Source(network, data.inputs)
        source.s_out.connect(FastNetwork(network).s_in)
    """

    def __init__(
        self,
        network: Network,
        inputs: Array | Connection,
        *,
        interval: int | None = None,
        prepared: bool = False,
        filler: int = 0,
        images: bool = False,
    ) -> None:
        if interval is not None:
            check_integer("interval", interval, network.steps)
        inputs = inputs if prepared or isinstance(inputs, Connection) else network.prepare(inputs)
        super().__init__(network=network, inputs=inputs, interval=interval, filler=filler)
        shape = network.input_shape
        self.s_out = OutPort(shape=shape[::-1] if images else (math.prod(shape),))
        self.decision_in = InPort(shape=(len(DECISION_FIELDS),))

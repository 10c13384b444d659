"""A whole network as one Process."""

import math

from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess

from lava_reject.network import Network
from lava_reject.processes.messages import DECISION_FIELDS


class FastNetwork(AbstractProcess):
    """Runs a network with the engine's kernels: no pipeline delay, and no blank steps.

    Each step it takes a flat frame at `s_in`, and sends the readout's potentials out of `v_out`
    and the spikes that enter the last synapse out of `s_out`. A spiking readout's own spikes leave
    `votes_out`. It returns to rest after `network.steps` steps,
    or when `decision_in` brings a decision.

    Args:
        network: The network. All ports are flat, in torch's order.

    Example:
        body, probe = FastNetwork(network), Probe.of(network, features=False)
        source.s_out.connect(body.s_in)
        body.v_out.connect(probe.v_in)
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network=network)
        self.s_in = InPort(shape=(math.prod(network.input_shape),))
        self.v_out = OutPort(shape=(math.prod(network.shapes[-1]),))
        self.s_out = OutPort(shape=(math.prod(network.shapes[-2]),))
        self.votes_out = OutPort(shape=self.v_out.shape)
        self.decision_in = InPort(shape=(len(DECISION_FIELDS),))

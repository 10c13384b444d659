"""The choices that a network embodies."""

from lava_reject.data.setup import Setup
from lava_reject.network.encoders import DirectEncoder, LatencyEncoder, RateEncoder
from lava_reject.network.network import Network

_ENCODERS: dict[type, str] = {
    RateEncoder: "rate",
    LatencyEncoder: "latency",
    DirectEncoder: "direct",
}


def setup_of(network: Network) -> Setup:
    """The choices with which `open_network` gives this network again."""
    readout = "spikes" if network.spiking else "integrator" if network.integrates else None
    seed = network.encoder.seed if isinstance(network.encoder, RateEncoder) else None
    name = _ENCODERS.get(type(network.encoder))
    signed = getattr(network.encoder, "signed", False)
    return Setup("direct-signed" if signed else name, network.steps, network.dt, readout, seed)

"""The probe and the rejector on a live `lava.lib.dl.netx.hdf5.Network`."""

from typing import Any

from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.sources import open_network
from lava_reject.network import Network
from lava_reject.network.network import INTEGRATOR
from lava_reject.policy import Policy
from lava_reject.processes.probe.process import Probe
from lava_reject.processes.rejector.process import Rejector
from lava_reject.processes.stock import flat, neurons_of
from lava_reject.storage.files import PathLike


def attach_rejector(net: Any, policy: Policy | PathLike) -> Rejector:
    """Decide on `net`'s samples. Run `rejector.latency` steps past the last one.

    Args:
        net: A `netx.hdf5.Network`, made with a `reset_interval` of at least the policy's steps,
            and `reset_offset=1`.
        policy: A policy for that network's file, or its path.

    Returns:
        The rejector, connected to a new probe.

    Example:
        net = netx.hdf5.Network("mine.net", reset_interval=32, reset_offset=1)
        attach_rejector(net, "mine.policy").decision_out.connect(sink.inp)
    """
    policy = Policy.load(policy)
    spec = policy.spec
    setup = spec.setup or Setup(steps=spec.steps, readout="spikes" if spec.spiking else None)
    network = _network(net, setup)
    if network.spiking and not spec.spiking:
        network = network.integrating()
    return Rejector(policy, _probe(net, network, policy.reads_features))


def attach_probe(net: Any, steps: int | None = None, readout: str | None = None) -> Probe:
    """Stream `net`'s potentials out of `probe.out`.

    Args:
        net: As for `attach_rejector`.
        steps: How many steps a sample takes; by default, the reset interval.
        readout: `"spikes"` or `"integrator"`, as for `record`.

    Example:
        attach_probe(net).out.connect(sink.a_in)
    """
    setup = Setup(steps=steps or net.reset_interval, readout=readout)
    return _probe(net, _network(net, setup), features=False)


def _network(net: Any, setup: Setup) -> Network:
    """What we make of `net`'s file, having checked that NetX will give the same."""
    if net.skip_layers or net.num_layers not in (None, len(net.net_config["layer"])):
        raise InputError("The NetX network leaves out layers of its file, and a policy is for all.")
    fed = hasattr(net.in_layer, "synapse")  # Otherwise its first layer is driven by its bias.
    if (net.reset_interval or 0) < (setup.steps or 1) or net.reset_offset != fed:
        raise InputError(
            f"Make the NetX network with reset_interval={setup.steps or 'STEPS'} or more and "
            f"reset_offset={int(fed)}, or samples leak into each other; it has "
            f"{net.reset_interval} and {net.reset_offset}."
        )
    shape = net.in_layer.inp.shape
    network = open_network(net.filename, setup, shape[1::-1] if len(shape) == 3 else None).network
    if fed and network.graded:
        raise InputError("NetX does not scale direct input down, as the policy's network does.")
    if leaky := [number for number, layer in enumerate(network.layers, 1) if layer.remembers]:
        raise InputError(
            f"Layer {leaky[0]} is recurrent or delayed, and NetX lets its spikes leak into the "
            "next sample. Use StockNetwork on load_network's result, which clears them."
        )
    return network


def _probe(net: Any, network: Network, features: bool) -> Probe:
    last, shape = net.out_layer, network.shapes[-1]
    delay = sum(hasattr(block, "synapse") for block in net.layers)
    probe = Probe.of(network, interval=net.reset_interval, delay=delay, features=features)
    watched = last.neuron
    if network.spiking or network.integrates:
        offset = last.neuron.proc_params["reset_offset"]
        neuron = INTEGRATOR if network.spiking else network.layers[-1].neuron
        watched = neurons_of(neuron, shape, net.reset_interval, offset)
        last.synapse.a_out.connect(watched.a_in)
    probe.watch(watched.v, tuple(reversed(range(len(shape)))))
    if network.spiking:
        flat(last.neuron.s_out).connect(probe.votes_in)
    if features:
        flat(net.layers[-2].neuron.s_out if len(net.layers) > 1 else net.inp).connect(probe.s_in)
    return probe

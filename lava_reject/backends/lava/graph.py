"""The graph that `record` and `run` start: source, network, probe and, for `run`, the rejector."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from lava.magma.core.model.py.model import PyLoihiModelToPyAsyncModel
from lava.magma.core.run_conditions import RunSteps

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.hardware.fit import findings
from lava_reject.hardware.target import Target
from lava_reject.hardware.traffic import Needs
from lava_reject.network import Network
from lava_reject.policy import Policy
from lava_reject.processes.links import Link, link_to
from lava_reject.processes.messages import ACTIVE, DECIDED, TraceBuffer
from lava_reject.processes.network.models import FastNetworkModel
from lava_reject.processes.network.process import FastNetwork
from lava_reject.processes.probe.models import ProbeModel
from lava_reject.processes.probe.process import Probe
from lava_reject.processes.rejector.models import RejectorModel
from lava_reject.processes.rejector.process import Rejector
from lava_reject.processes.source.models import SourceModel
from lava_reject.processes.source.process import Source


class Runnable:
    """One Lava runtime, which takes `steps` and sends messages out of `ports`."""

    link: Link
    ports: list[Any]
    steps: int

    def start(self) -> dict[Any, str]:
        """Start the run, and return its operating-system processes with their names."""
        for port in self.ports:
            port.flag_external_pipe()
        root = self.ports[0].process
        root.create_runtime(self.link.config())
        infrastructure = root.runtime._messaging_infrastructure
        if not self.link.on_chip:
            # All processes have mapped the shared memory. Unlink it, and no crash can leak it.
            infrastructure.smm._manager.shutdown()
        root.run(RunSteps(self.steps, blocking=False))
        # On a board, some of these have no process of their own, so the order says nothing.
        built = () if self.link.on_chip else root.runtime._executable.proc_builders
        names = itertools.chain((type(p).__name__ for p in built), itertools.repeat("runtime"))
        return dict(zip(infrastructure.actors, names, strict=False))

    def release(self) -> None:
        """Give a board back, after all `steps`. On a CPU the processes are simply ended."""
        if self.link.on_chip:
            self.ports[0].process.wait()
            self.ports[0].process.stop()

    def _channels(self) -> list[Any]:
        return [port.external_pipe_csp_recv_port for port in self.ports]


class Graph(Runnable):
    """For all of `inputs`. Without a policy, it gives traces."""

    def __init__(
        self,
        network: Network,
        inputs: Array,
        policy: Policy | None,
        target: Target,
        watched: Array | None = None,
    ) -> None:
        self._samples, self._policy, self.link = len(inputs), policy, link_to(target)
        if self.link.on_chip:
            for finding in findings(network, target, inputs):
                if finding.failure:
                    raise InputError(f"The network does not fit {target.name}. {finding.message}")
        models, stock = self.link.models, target.runs != "lava"
        needs = Needs.of(network, policy, target.host.read_every_step)
        probe, listeners = (self._stock if stock else self._fast)(network, inputs, needs)
        self._spec, models[probe] = probe.spec, ProbeModel
        self.steps = self._samples * probe.proc_params["interval"] + probe.latency
        if policy is None:
            self.ports = [probe.out, probe.features_out]
        else:
            early = policy.early is not None
            rejector = Rejector(
                policy, probe, every_step=stock or early, drift_every_step=False, watched=watched
            )
            models[rejector], self.ports = (
                RejectorModel,
                [rejector.decision_out, rejector.drift_out],
            )
            self._samples //= 1 + policy.copies
            for process in listeners if early else ():
                rejector.decision_out.connect(process.decision_in)
        if not stock:  # Messages alone keep these in step, so they need no barrier.
            models.update({p: PyLoihiModelToPyAsyncModel(m) for p, m in models.items()})

    def _fast(self, network: Network, inputs: Array, needs: Needs) -> tuple[Probe, list[Any]]:
        source, body = Source(network, inputs, prepared=True), FastNetwork(network)
        probe = Probe.of(network, features=needs.features)
        source.s_out.connect(body.s_in)
        body.v_out.connect(probe.v_in)
        if needs.features:
            body.s_out.connect(probe.s_in)
        if network.spiking:
            body.votes_out.connect(probe.votes_in)
        self.link.models.update({source: SourceModel, body: FastNetworkModel})
        return probe, [source, body, probe]

    def _stock(self, network: Network, inputs: Array, needs: Needs) -> tuple[Probe, list[Any]]:
        source, body = stock_body(network, inputs, self.link)
        probe = Probe.of(network, interval=body.interval, delay=body.delay, features=needs.features)
        probe.watch(body.readout.v, body.axes, body.reader(needs.every_step))
        if needs.features:
            body.features().connect(probe.s_in)
        if network.spiking:
            body.spikes(-1).connect(probe.votes_in)
        return probe, [source]

    def results(self) -> Iterator[Any]:
        """For each message from the graph: a sample's result if it ends one, and otherwise None."""
        (messages, others), spec = self._channels(), self._spec
        buffer, finished, received = TraceBuffer(spec), 0, 0
        while finished < self._samples or (self.link.on_chip and received < self.steps):
            message = messages.recv()
            result: Any = None
            if self._policy is not None:
                result = (message, others.recv()) if message[DECIDED] else None
            elif message[ACTIVE] and buffer.add(message) == spec.steps - 1:
                counts = others.recv().astype(np.min_scalar_type(spec.steps))
                result = buffer.traces(counts).arrays()
                result["potentials"] = result["potentials"].astype(np.int32)
            finished, received = finished + (result is not None), received + 1
            yield result


def stock_body(network: Network, inputs: Array, link: Link) -> tuple[Source, Any]:
    """A source, and the `StockNetwork` that it feeds."""
    from lava_reject.processes.stock import StockNetwork

    source = Source(network, inputs, interval=link.interval(network), prepared=True)
    link.models[source] = SourceModel
    return source, StockNetwork(network, source.s_out, inputs, link)

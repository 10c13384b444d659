"""The graph that `record` and `run` start: source, network, probe and, for `run`, the rejector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from lava.magma.core.model.py.model import PyLoihiModelToPyAsyncModel
from lava.magma.core.run_conditions import RunSteps
from lava.magma.core.run_configs import Loihi2SimCfg

from lava_reject.arrays import Array
from lava_reject.network import Network
from lava_reject.policy import Policy
from lava_reject.processes.messages import ACTIVE, DECIDED, TraceBuffer
from lava_reject.processes.network.models import FastNetworkModel
from lava_reject.processes.network.process import FastNetwork
from lava_reject.processes.probe.models import ProbeModel
from lava_reject.processes.probe.process import Probe
from lava_reject.processes.reader.models import StateReaderModel
from lava_reject.processes.rejector.models import RejectorModel
from lava_reject.processes.rejector.process import Rejector
from lava_reject.processes.source.models import SourceModel
from lava_reject.processes.source.process import Source


class Graph:
    """One Lava runtime for all of `inputs`. Without a policy, it gives traces."""

    def __init__(self, network: Network, inputs: Array, policy: Policy | None, stock: bool) -> None:
        self._samples, self._policy = len(inputs), policy
        self._models: dict[Any, type] = {}  # Keyed by process, so that Lava searches no folders.
        features = policy is None or policy.uses_features
        listeners = (self._stock if stock else self._fast)(network, inputs, features)
        if policy is None:
            self._ports = [self._probe.out, self._probe.features_out]
        else:
            early = policy.early is not None
            rejector = Rejector(policy, self._probe, every_step=stock or early)
            self._models[rejector] = RejectorModel
            self._ports = [rejector.decision_out]
            for process in listeners if early else ():
                rejector.decision_out.connect(process.decision_in)
        for port in self._ports:
            port.flag_external_pipe()
        if not stock:  # Messages alone keep these in step, so they need no barrier.
            self._models = {p: PyLoihiModelToPyAsyncModel(m) for p, m in self._models.items()}

    def _fast(self, network: Network, inputs: Array, features: bool) -> list[Any]:
        source, body = Source(network, inputs, prepared=True), FastNetwork(network)
        self._probe = probe = Probe.of(network, features=features)
        source.s_out.connect(body.s_in)
        body.v_out.connect(probe.v_in)
        if features:
            body.s_out.connect(probe.s_in)
        if network.spiking:
            body.votes_out.connect(probe.votes_in)
        self._models.update({source: SourceModel, body: FastNetworkModel, probe: ProbeModel})
        return [source, body, probe]

    def _stock(self, network: Network, inputs: Array, features: bool) -> list[Any]:
        from lava_reject.processes.stock import StockNetwork, reset_interval

        source = Source(network, inputs, interval=reset_interval(network), prepared=True)
        body = StockNetwork(network, source.s_out, inputs)
        probe = Probe.of(network, interval=body.interval, delay=body.delay, features=features)
        reader = probe.watch(body.readout.v, body.axes)
        if features:
            body.features().connect(probe.s_in)
        if network.spiking:
            body.votes().connect(probe.votes_in)
        self._probe = probe
        self._models.update({source: SourceModel, reader: StateReaderModel, probe: ProbeModel})
        self._models.update(body.models)
        return [source]

    def start(self) -> dict[Any, str]:
        """Start the run, and return its operating-system processes with their names."""
        probe = self._probe
        probe.create_runtime(Loihi2SimCfg(exception_proc_model_map=self._models))
        infrastructure = probe.runtime._messaging_infrastructure
        # Every process has mapped the shared memory by now. Unlink it, and no crash can leak it.
        infrastructure.smm._manager.shutdown()
        steps = self._samples * probe.proc_params["interval"] + probe.latency
        probe.run(RunSteps(steps, blocking=False))
        names = [type(process).__name__ for process in probe.runtime._executable.proc_builders]
        return dict(zip(infrastructure.actors, [*names, "runtime service"], strict=True))

    def results(self) -> Iterator[Any]:
        """For each message from the graph: a sample's result if it ends one, and otherwise None."""
        messages, *features = (port.external_pipe_csp_recv_port for port in self._ports)
        spec = self._probe.spec
        buffer, finished = TraceBuffer(spec), 0
        while finished < self._samples:
            message, result = messages.recv(), None
            if self._policy is not None:
                result = message if message[DECIDED] else None
            elif message[ACTIVE] and buffer.add(message) == spec.steps - 1:
                result = buffer.traces(
                    features[0].recv().astype(np.min_scalar_type(spec.steps))
                ).arrays()
                result["potentials"] = result["potentials"].astype(np.int32)
            finished += result is not None
            yield result

"""The graph that `record` and `run` start: source, network, probe and, for `run`, the rejector."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from lava.magma.core.model.py.model import PyLoihiModelToPyAsyncModel
from lava.magma.core.run_conditions import RunSteps

from lava_reject.arguments.arrays import Array
from lava_reject.hardware.chip_form import takes_images
from lava_reject.hardware.target import Target
from lava_reject.hardware.traffic import Needs
from lava_reject.logs.buffer import TraceBuffer
from lava_reject.network import Network
from lava_reject.policy.rule import Rule
from lava_reject.processes.links import Link, link_to
from lava_reject.processes.messages import ACTIVE, DECIDED, SAMPLE, STEP, message_parts
from lava_reject.processes.network.models import FastNetworkModel
from lava_reject.processes.network.process import FastNetwork
from lava_reject.processes.probe.models import ProbeModel
from lava_reject.processes.probe.process import Probe
from lava_reject.processes.rejector.models import RejectorModel
from lava_reject.processes.rejector.process import Rejector
from lava_reject.processes.source.models import SourceModel
from lava_reject.processes.source.process import Source

_ENDLESS = 2**50


class Runnable(ABC):
    """One Lava runtime, which sends messages out of `ports`."""

    def __init__(self, link: Link, ports: list[Any]) -> None:
        self.link, self.ports, self._steps = link, ports, 0

    def start(self) -> dict[Any, str]:
        """Make the runtime, and return its operating-system processes with their names."""
        for port in self.ports:
            port.flag_external_pipe()
        root = self.ports[0].process
        root.create_runtime(self.link.config())
        infrastructure = root.runtime._messaging_infrastructure
        if not self.link.on_chip:
            # All processes have mapped the shared memory. Unlink it, and no crash can leak it.
            infrastructure.smm._manager.shutdown()
        # On a board, some of these have no process of their own, so the order says nothing.
        built = () if self.link.on_chip else root.runtime._executable.proc_builders
        names = itertools.chain((type(p).__name__ for p in built), itertools.repeat("runtime"))
        return dict(zip(infrastructure.actors, names, strict=False))

    @abstractmethod
    def results(self, samples: int) -> Iterator[Any]:
        """For each message on so many more samples: a result if it ends one, and otherwise None."""

    def release(self) -> None:
        """Give a board back. On a CPU the processes are simply ended."""
        if self.link.on_chip and self._steps:
            self.ports[0].process.wait()
            self.ports[0].process.stop()

    def _run_until(self, step: int) -> int:
        """Let the runtime go on to this step, and return how many steps that takes."""
        root, more = self.ports[0].process, step - self._steps
        if more:
            if self._steps:
                root.wait()
            root.run(RunSteps(more, blocking=False))
        self._steps = step
        return more

    def _channels(self) -> list[Any]:
        return [port.external_pipe_csp_recv_port for port in self.ports]


class Graph(Runnable):
    """Runs the batches that come through `feed`, which are `like` some prepared inputs.

    Without a rule, it gives traces. On the stock graph, a sample's last steps leave the pipeline
    only as the next one's enter. So each batch is followed by filler, whose results are dropped.
    """

    def __init__(
        self, network: Network, like: Array, feed: Connection, rule: Rule | None, target: Target
    ) -> None:
        link, self._stock = link_to(target), target.stock
        needs = Needs.of(network, rule, target.host.read_every_step)
        self._interval = link.interval(network) if target.stock else network.steps
        self._width = 1 + (rule.copies if rule else 0)
        latency = (len(network.layers) + 1) * target.stock  # Each synapse's step, and the reader's.
        self._overhang = network.steps + latency - self._interval
        self._filler = -(-max(self._overhang, 0) // (self._interval * self._width)) * self._width
        paced = self._interval if target.stock else None
        images = target.stock and takes_images(network)
        source = Source(network, feed, interval=paced, filler=self._filler, images=images)
        probe, listeners = (_stock if target.stock else _fast)(network, like, source, needs, link)
        link.models.update({source: SourceModel, probe: ProbeModel})
        self._spec, self._deciding, self._rows = probe.spec, rule is not None, 0
        ports = [probe.out, probe.features_out]
        if rule is not None:
            early = rule.early is not None
            # The caller's decider does the watching, since it knows which samples are new.
            rejector = Rejector(rule, probe, every_step=target.stock or early, watched=np.zeros(1))
            link.models[rejector], ports = (
                RejectorModel,
                [rejector.decision_out, rejector.signs_out],
            )
            for process in listeners if early else ():
                rejector.decision_out.connect(process.decision_in)
        if not target.stock:  # Messages alone keep these in step, so they need no barrier.
            link.models.update({p: PyLoihiModelToPyAsyncModel(m) for p, m in link.models.items()})
        self._buffer, self._parts = TraceBuffer(probe.spec), message_parts(probe.spec)
        super().__init__(link, ports)

    def results(self, samples: int) -> Iterator[Any]:
        (messages, others), end = self._channels(), self._rows + samples
        wanted = range(self._rows // self._width, end // self._width)
        steps = self._run_until(end * self._interval + self._overhang if self._stock else _ENDLESS)
        self._rows, read = end + self._filler, self._decision if self._deciding else self._trace
        for _ in range(steps) if self._stock else itertools.count():
            message = messages.recv()
            result = read(message, others)
            sample = -1 if result is None else int(message[SAMPLE])
            yield result if sample in wanted else None
            if sample == wanted[-1] and not self._stock:
                return

    def _decision(self, message: Array, signs: Any) -> Any:
        return (message, signs.recv()) if message[DECIDED] else None

    def _trace(self, message: Array, features: Any) -> Any:
        if not message[ACTIVE]:
            return None
        self._buffer.add(0, int(message[STEP]), *(message[part] for part in self._parts))
        if message[STEP] < self._spec.steps - 1:
            return None
        counts = features.recv().astype(np.min_scalar_type(self._spec.steps))
        arrays = self._buffer.traces(np.arange(1), counts[None]).arrays()
        return arrays | {"potentials": arrays["potentials"].astype(np.int32)}


def _fast(
    network: Network, like: Array, source: Source, needs: Needs, link: Link
) -> tuple[Probe, list[Any]]:
    body = FastNetwork(network)
    probe = Probe.of(network, features=needs.features)
    source.s_out.connect(body.s_in)
    body.v_out.connect(probe.v_in)
    if needs.features:
        body.s_out.connect(probe.s_in)
    if network.spiking:
        body.votes_out.connect(probe.votes_in)
    link.models[body] = FastNetworkModel
    return probe, [source, body, probe]


def _stock(
    network: Network, like: Array, source: Source, needs: Needs, link: Link
) -> tuple[Probe, list[Any]]:
    from lava_reject.processes.stock import StockNetwork  # Importing its models takes a while.

    body = StockNetwork(network, source.s_out, like, link)
    probe = Probe.of(network, interval=body.interval, delay=body.delay, features=needs.features)
    probe.watch(body.readout.v, body.axes, body.reader(needs.every_step))
    if needs.features:
        body.features().connect(probe.s_in)
    if network.spiking:
        body.spikes(-1).connect(probe.votes_in)
    return probe, [source]

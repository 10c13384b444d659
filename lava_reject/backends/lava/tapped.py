"""The graphs of the self-test: a network with a tap on every layer."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.lava.graph import Runnable
from lava_reject.errors import InputError
from lava_reject.hardware.chip_form import takes_images
from lava_reject.hardware.differences import POTENTIAL, PROBED, SPIKE
from lava_reject.hardware.target import Target
from lava_reject.importers.netx import RELAY
from lava_reject.logs.foreign import sign_extended
from lava_reject.network import Network
from lava_reject.processes.links import Link, link_to
from lava_reject.processes.source.models import SourceModel
from lava_reject.processes.source.process import Source
from lava_reject.processes.stock import StockNetwork, flat, to_lava_order
from lava_reject.processes.tap.models import TapModel
from lava_reject.processes.tap.process import Tap
from lava_reject.storage.files import PathLike


class _Tapped(Runnable):
    """Its one result is the `Observations`."""

    def __init__(self, link: Link, network: Network, samples: int, interval: int) -> None:
        super().__init__(link, [])
        self._last = samples * interval + len(network.layers) + 1
        self._times = np.arange(samples)[:, None] * interval + np.arange(network.steps)
        self._delays: dict[tuple[int, str], int] = {}

    def _tap(self, key: tuple[int, str], port: Any, delay: int) -> None:
        tap = Tap(port.size)
        port.connect(tap.inp)
        self.link.models[tap], self._delays[key] = TapModel, delay
        self.ports.append(tap.out)

    def _tap_state(self, key: tuple[int, str], v: Any, reader: Any, delay: int) -> None:
        reader.connect_var(v)
        self._tap(key, flat(reader.out), delay + 1)

    def results(self, samples: int) -> Iterator[Any]:
        channels, seen = self._channels(), []
        for _ in range(self._run_until(self._last)):
            seen.append([channel.recv() for channel in channels])
            yield None
        streams = zip(self._delays.items(), zip(*seen, strict=True), strict=True)
        yield {n: sign_extended(np.array(one))[self._times + delay] for (n, delay), one in streams}


class TappedGraph(_Tapped):
    """The stock graph, on a CPU or a chip. Unless `every_step`, only last potentials are read."""

    def __init__(self, network: Network, inputs: Array, target: Target, every_step: bool) -> None:
        link = link_to(target)
        interval, images = link.interval(network), takes_images(network)
        source = Source(network, inputs, interval=interval, prepared=True, images=images)
        link.models[source] = SourceModel
        body = StockNetwork(network, source.s_out, inputs, link)
        super().__init__(link, network, len(inputs), body.interval)
        for number, (layer, neurons) in enumerate(
            zip(network.layers, body.neurons, strict=True), 1
        ):
            if every_step:
                self._tap((number, SPIKE), body.spikes(number - 1), number)
            # The engine does not keep a fire-once neuron's inhibition.
            if every_step and not (layer.neuron.fire_once or neurons is body.readout):
                self._tap_state(
                    (number, POTENTIAL), neurons.v, link.reader(neurons.v, 1, 0), number
                )
        self._tap_state((number, PROBED), body.readout.v, body.reader(every_step), number)


class TappedNetx(_Tapped):
    """What lava-dl's NetX makes of the file that gave `network`, on a CPU."""

    def __init__(self, network: Network, inputs: Array, path: PathLike) -> None:
        link = Link()
        super().__init__(link, network, len(inputs), network.steps)
        with contextlib.redirect_stdout(None):  # It warns of a data set toolbox.
            from lava.lib.dl import netx

            try:
                net = netx.hdf5.Network(str(path), reset_interval=network.steps, reset_offset=1)
            except (
                NotImplementedError,
                RuntimeError,
                ValueError,
                KeyError,
                OverflowError,
            ) as error:
                raise InputError(f"NetX cannot load {path}: {error!r}.") from None
        if network.graded:
            raise InputError(
                "NetX takes spikes at its first synapse, and this network direct input."
            )
        source = Source(network, inputs, prepared=True)
        link.models[source] = SourceModel
        to_lava_order(source.s_out, net.inp.shape[::-1]).connect(net.inp)
        own = [n for n, layer in enumerate(network.layers, 1) if layer.neuron is not RELAY]
        for delay, (number, block) in enumerate(zip(own, net.layers, strict=True), 1):
            neurons = block.neuron
            self._tap((number, SPIKE), flat(neurons.s_out), delay)
            self._tap_state((number, POTENTIAL), neurons.v, link.reader(neurons.v, 1, 0), delay)

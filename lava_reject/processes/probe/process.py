"""The Process that streams a readout's potentials to the host."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var
from numpy.typing import ArrayLike

from lava_reject.arguments.arrays import check_integer
from lava_reject.engine.readout import Summariser
from lava_reject.errors import InputError
from lava_reject.network import Network
from lava_reject.network.network import check_classes
from lava_reject.network.synapses import Shape
from lava_reject.processes.messages import DECISION_FIELDS, message_parts
from lava_reject.processes.reader.process import StateReader


class Probe(AbstractProcess):
    """Sends each step's class potentials, and a pooled readout's top neurons, out of `out`.

    Potentials come from `watch`, or flat at `v_in`.

    Args:
        shape: The readout's, channels first.
        steps: How many steps a sample takes.
        classes: Each channel's class, shaped (channels,). By default channel k is class k.
        interval: A sample starts every so many steps; by default, `steps`.
        delay: A frame reaches the readout so many steps after it was sent: one for each of
            Lava's synapse processes on the way.
        features: For a score that uses features, how many spikes enter the last synapse. Connect
            them to `s_in`. Their counts leave `features_out` at each sample's last step.
        fingerprint: The network's, so that a policy for another one is refused.
        spiking: Whether the label is the class that spikes most. Connect the output neurons' flat
            spikes to `votes_in`.

    Example:
        probe = Probe((10,), steps=32, delay=3)
        probe.watch(lif.v)
    """

    def __init__(
        self,
        shape: Shape,
        steps: int,
        *,
        classes: ArrayLike | None = None,
        interval: int | None = None,
        delay: int = 0,
        features: int = 0,
        fingerprint: str | None = None,
        spiking: bool = False,
    ) -> None:
        check_integer("steps", steps, 1)
        check_integer("interval", interval or steps, steps)
        check_integer("delay", delay, 0)
        check_integer("features", features, 0)
        channels = np.arange(shape[0]) if classes is None else np.asarray(classes)
        summariser = Summariser(shape, check_classes(channels, shape[0]))
        self.spec = replace(
            summariser.readout.spec(steps, features, spiking), fingerprint=fingerprint
        )
        timing = {"interval": interval or steps, "delay": delay, "lead": min(delay, 1), "lag": 0}
        super().__init__(spec=self.spec, summariser=summariser, unsigned=False, **timing)
        self.v_in = InPort(shape=(math.prod(shape),))
        self.s_in = InPort(shape=(max(features, 1),))
        self.votes_in = InPort(shape=self.v_in.shape)
        self.decision_in = InPort(shape=(len(DECISION_FIELDS),))
        self.out = OutPort(shape=(message_parts(self.spec)[-1].stop,))
        self.features_out = OutPort(shape=self.s_in.shape)

    @classmethod
    def of(
        cls, network: Network, *, interval: int | None = None, delay: int = 0, features: bool = True
    ) -> "Probe":
        """The probe for one of our networks."""
        return cls(
            network.shapes[-1],
            network.steps,
            classes=network.classes,
            interval=interval,
            delay=delay,
            features=math.prod(network.shapes[-2]) if features else 0,
            fingerprint=network.fingerprint,
            spiking=network.spiking,
        )

    @property
    def latency(self) -> int:
        """The steps between a frame's sending and its message. Run this many after the last."""
        return self.proc_params["delay"]

    def watch(self, v: Var, axes: tuple[int, ...] | None = None, reader: Any = None) -> Any:
        """Read the potentials of a silent neuron process, such as `lif.v`. This adds a step.

        `axes` transposes them to put channels first: (2, 1, 0) after Lava's Conv. On a chip, pass
        Intel's `state.Read` as the `reader`; its unsigned 24-bit values are given their sign.
        """
        if math.prod(v.shape) != self.v_in.size:
            raise InputError(f"The probe expects {self.v_in.size} neurons, but v is {v.shape}.")
        reader = reader or StateReader(v.shape)
        self.proc_params.overwrite("unsigned", not isinstance(reader, StateReader))
        reader.connect_var(v)
        (reader.out.transpose(axes) if axes else reader.out).flatten().connect(self.v_in)
        for name in ("delay", "lead", "lag"):
            self.proc_params.overwrite(name, self.proc_params[name] + 1)
        return reader

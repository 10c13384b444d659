"""A chain of NIR nodes as layers in real numbers, by one framework's conventions."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import nir
import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.frameworks import FRAMEWORKS, Cell, Decays
from lava_reject.importers.imported import naming
from lava_reject.importers.linear_maps import LinearMap
from lava_reject.importers.nir_nodes import (
    cell_of,
    delay_steps,
    each,
    linear_map,
    neuron_layer,
    real,
)
from lava_reject.importers.real import Firing, RealLayer
from lava_reject.network.network import MAX_NEURONS
from lava_reject.network.synapses import Shape

NEURONS = (nir.IF, nir.LIF, nir.CubaLIF, nir.I, nir.LI, nir.CubaLI)
_NONE = np.zeros(1, np.int64)


class Link(NamedTuple):
    """A node of a chain, and the node through which it feeds itself, if any."""

    name: str
    node: Any
    loop: Any

    @property
    def title(self) -> str:
        return f"Node {self.name!r} ({type(self.node).__name__})"


def cells_of(chain: list[Link]) -> Iterator[Cell]:
    for link in chain:
        if isinstance(link.node, NEURONS):
            with naming(link.title):
                yield cell_of(link.node)


def real_layers(chain: list[Link], shape: Shape, setup: Setup) -> tuple[RealLayer, ...]:
    """The layers for an input of this `shape`. `setup` names the framework, reset and spikes."""
    walk = _Walk(chain, shape, setup)
    for link, after in zip(chain, [*chain[1:], None], strict=True):
        with naming(link.title):
            walk.add(link, after and after.node)
    with naming(chain[-1].title):
        walk.finish(chain[-1].name)
    if not walk.layers:
        raise InputError("it has no weights and no neurons.")
    return tuple(walk.layers)


class _Walk:
    """The layers so far, and the weights and delays since the last of them."""

    def __init__(self, chain: list[Link], shape: Shape, setup: Setup) -> None:
        self.setup, self.framework = setup, FRAMEWORKS[str(setup.framework)]
        self.dt = setup.neuron_dt or self.framework.step(list(cells_of(chain)), setup)
        if not 0 < self.dt < math.inf:
            raise InputError(f"it is not as {setup.framework} writes a file: it shows no step.")
        self.layers: list[RealLayer] = []
        self.shape, self.synapse = shape, None  # type: Shape, LinearMap | None
        self.before, self.after = 0, _NONE  # Delays on either side of the weights.
        self.thresholded = False
        # Before its version 1, Spyx wrote weights as (inputs, outputs).
        dense = (np.shape(n.weight) for _, n, _ in chain if isinstance(n, nir.Linear | nir.Affine))
        oblong = next((size for size in dense if len(set(size)) == 2), (0,))
        self.transposed = self.framework.channels_last and oblong[0] == math.prod(shape)

    def add(self, link: Link, following: Any) -> None:
        node = link.node
        if isinstance(node, NEURONS):
            self._neurons(link, following)
        elif isinstance(node, nir.Threshold):
            if not self.thresholded:
                raise InputError("a Threshold must come straight after an I, LI or CubaLI node.")
            self.thresholded = False
        elif isinstance(node, nir.Delay):
            self._delay(delay_steps(node, self.shape, self.dt))
        elif isinstance(node, nir.Flatten):
            if self.framework.channels_last and len(self.shape) == 3:
                self._linear(LinearMap.to_channels_last(self.shape))
        elif not isinstance(node, nir.Input | nir.Output):
            self._linear(linear_map(node, self.shape, self.transposed))

    def finish(self, name: str) -> None:
        if self.synapse is not None:  # Outputs with no neurons are summed over time.
            summing = Decays(np.ones(1), np.zeros(1), np.ones(1))
            cell = cell_of(nir.I(np.ones(1)))
            self._append(neuron_layer(name, self.synapse, None, cell, summing, _NONE, None))
        elif self.before and self.layers:
            self._delay_last(np.array(self.before))

    def _linear(self, linear: LinearMap) -> None:
        if self.after.any():
            raise InputError("a Delay between two nodes with weights cannot be run.")
        if math.prod(linear.shape) > MAX_NEURONS:
            raise InputError(f"its output of {linear.shape} is past the limit.")
        self.synapse = self.synapse.then(linear) if self.synapse else linear
        self.shape = linear.shape

    def _neurons(self, link: Link, following: Any) -> None:
        cell, framework = cell_of(link.node), self.framework
        firing = None if cell.v_threshold is None else framework.firing(cell, self.setup)
        lag = framework.lag if firing else 0
        if firing and firing.subtracts and self.transposed:  # That CuBaLIF subtracts twice.
            firing = replace(firing, subtracts_late=True)
        if firing is None and isinstance(following, nir.Threshold):
            cell = replace(cell, v_threshold=each(real(following, "threshold"), self.shape))
            firing, self.thresholded = Firing(resets=False), True
        start = _NONE
        if cell.v_threshold is not None and not self.thresholded:
            start = framework.start(cell, cell.v_threshold)
        synapse, decays = (
            self.synapse or LinearMap.scaling(self.shape),
            framework.decays(cell, self.dt),
        )
        self._append(neuron_layer(link.name, synapse, link.loop, cell, decays, start, firing))
        self.before = lag

    def _append(self, layer: RealLayer) -> None:
        self.layers.append(replace(layer, delays=self.before + self.after, bias_delays=self.after))
        self.synapse, self.before, self.after = None, 0, _NONE

    def _delay(self, steps: Array) -> None:
        if self.synapse is not None:
            self.after = self.after + steps
        elif not np.ptp(steps):
            self.before += int(steps.flat[0])
        else:
            self._delay_last(steps)

    def _delay_last(self, steps: Array) -> None:
        """A neuron at rest spikes later by as much as all its input comes later."""
        last = self.layers[-1] if self.layers else None
        if last is None or last.drift.any() or (last.recurrent is not None and np.ptp(steps)):
            raise InputError(
                "these delays must come after weights, or after neurons with no loop or v_leak."
            )
        later = last.delays + steps, last.bias_delays + steps
        self.layers[-1] = replace(last, delays=later[0], bias_delays=later[1])

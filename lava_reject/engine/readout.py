"""From the readout's potentials to what a probe keeps: class maxima and the top-ranked neurons."""

from typing import NamedTuple

import numpy as np

from lava_reject.arrays import Array
from lava_reject.engine.program import grid, slots
from lava_reject.jit import inner, kernel
from lava_reject.logs import TraceSpec
from lava_reject.network.synapses import Shape
from lava_reject.simd import LANES, load, store, where

RANKS = 16
_LOWEST = -(2**31)


class Readout(NamedTuple):
    """A readout's layout, and the scratch space to rank it."""

    classes: Array  # For each channel.
    sites: int
    peaks: Array  # For each channel, padded: its largest potential.
    best: Array  # The potentials of the top-ranked neurons.

    @classmethod
    def of(cls, shape: Shape, classes: Array) -> "Readout":
        sites, width = grid(shape)
        neurons = sites * len(classes)
        ranks = min(RANKS, neurons) if neurons > classes.max() + 1 else 0
        return cls(
            np.array(classes, np.int32), sites, np.zeros(width, np.int32), np.zeros(ranks, np.int64)
        )

    def spec(self, steps: int, features: int) -> TraceSpec:
        """The traces that this readout gives."""
        ranks = len(self.best)
        neuron_classes = np.repeat(self.classes, self.sites) if ranks else None
        return TraceSpec(steps, int(self.classes.max()) + 1, features, neuron_classes, ranks)


@inner
def summarise(readout: Readout, v: Array, maxima: Array, top: Array, earlier: Array) -> None:
    """Fill `maxima` and `top` from potentials in slot order. Ties go to the lowest neuron.

    `earlier` lists as many distinct neurons as `top`, or none. It only makes the ranking faster:
    no neuron below all of them can rank.
    """
    classes, sites, peaks, best = readout
    width = len(peaks)
    for first in range(0, width, LANES):
        peak = load(v, first)
        for site in range(1, sites):
            other = load(v, site * width + first)
            peak = where(other > peak, other, peak)
        store(peaks, first, peak)
    maxima[:] = _LOWEST
    for channel in range(len(classes)):
        maxima[classes[channel]] = max(maxima[classes[channel]], peaks[channel])
    if len(top) == 0:
        return
    bar = -_LOWEST if len(earlier) else _LOWEST
    for neuron in earlier:
        channel, site = divmod(np.uint32(neuron), np.uint32(sites))
        bar = min(bar, v[site * width + channel])
    bar -= 1
    best[:] = bar
    for channel in range(len(classes)):
        if peaks[channel] <= bar:
            continue
        for site in range(sites):
            potential = v[site * width + channel]
            if potential > bar:
                rank = len(top) - 1
                while rank and best[rank - 1] < potential:
                    best[rank], top[rank] = best[rank - 1], top[rank - 1]
                    rank -= 1
                best[rank], top[rank] = potential, channel * sites + site
                bar = best[-1]


class Summariser:
    """The same summary, for potentials that come from Lava one step at a time."""

    def __init__(self, shape: Shape, classes: Array) -> None:
        self.readout = Readout.of(shape, classes)
        self._slots = slots(shape).astype(np.uint32)
        self._v = np.zeros(np.prod(grid(shape)), np.int32)

    def fill(self, v: Array, maxima: Array, top: Array) -> None:
        """Fill `maxima` and `top` (float64) from `v`, which is in torch's order."""
        if v.dtype == np.int32:
            _summarise_flat(*self.readout, self._slots, v.ravel(), self._v, maxima, top)
            return
        values, places = np.unique(v, return_inverse=True)  # Only the order matters.
        self.fill(places.astype(np.int32), maxima, top)
        maxima[:] = values[maxima.astype(np.intp)]


@kernel
def _summarise_flat(
    classes: Array,
    sites: int,
    peaks: Array,
    best: Array,
    places: Array,
    flat: Array,
    v: Array,
    maxima: Array,
    top: Array,
) -> None:
    for neuron in range(len(flat)):
        v[places[neuron]] = flat[neuron]
    summarise(Readout(classes, sites, peaks, best), v, maxima, top, classes[:0])

"""From the readout's potentials to what a probe keeps: class maxima and the top-ranked neurons."""

from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.state import at
from lava_reject.engine.wiring import grid, slots
from lava_reject.logs import TraceSpec
from lava_reject.network.synapses import Shape
from lava_reject.runtime.jit import inner, kernel
from lava_reject.runtime.simd import LANES, bits, load, lowest_bit, push, store, where

RANKS = 16
_LOWEST = -(2**31)


class Readout(NamedTuple):
    """A readout's layout, and the scratch space to rank it."""

    classes: Array  # For each channel.
    sites: int
    ranks: int
    peaks: Array  # For each channel, padded: its largest potential.
    scratch: Array

    @classmethod
    def of(cls, shape: Shape, classes: Array) -> "Readout":
        sites, width = grid(shape)
        neurons = sites * len(classes)
        ranks = min(RANKS, neurons) if neurons > classes.max() + 1 else 0
        peaks, scratch = np.zeros(width, np.int32), np.zeros(max(sites + 1, LANES), np.int32)
        return cls(np.array(classes, np.int32), sites, ranks, peaks, scratch)

    def spec(self, steps: int, features: int, spiking: bool) -> TraceSpec:
        """The traces that this readout gives."""
        ranks = self.ranks
        neuron_classes = np.repeat(self.classes, self.sites) if ranks else None
        classes = int(self.classes.max()) + 1
        return TraceSpec(steps, classes, features, neuron_classes, ranks, spiking=spiking)


@inner
def count_votes(readout: Readout, fired: Array, first: int, votes: Array) -> None:
    """Add the spikes in `fired`, from a readout that starts at slot `first`, to their classes."""
    for number in range(len(fired)):
        channel, mask = (fired[number, 0] * LANES - first) % len(readout.peaks), fired[number, 1]
        while mask:
            votes[at(readout.classes[channel + lowest_bit(mask)])] += 1
            mask &= mask - 1


@inner
def summarise(readout: Readout, v: Array, maxima: Array, top: Array, earlier: Array) -> None:
    """Fill `maxima` and `top` from potentials in slot order. Ties go to the lowest neuron.

    `earlier` lists as many distinct neurons as `top`, or none. It only makes the ranking faster:
    no neuron below all of them can rank.
    """
    classes, sites, _, peaks, scratch = readout
    width = len(peaks)
    for first in range(0, width, LANES):
        peak = load(v, first)
        for site in range(1, sites):
            other = load(v, site * width + first)
            peak = where(other > peak, other, peak)
        store(peaks, first, peak)
    maxima[:] = _LOWEST
    label, most = classes[0], _LOWEST
    for channel in range(len(classes)):
        if classes[channel] != label:
            maxima[label] = most
            label = classes[channel]
            most = int(maxima[label])
        most = max(most, peaks[channel])
    maxima[label] = most
    if len(top) == 0:
        return
    cutoff = -_LOWEST if len(earlier) else _LOWEST + 1
    for neuron in earlier:
        row, column = divmod(np.uint32(neuron), np.uint32(sites))
        cutoff = min(cutoff, v[column * width + row])
    cutoff -= 1
    # The ranking lives in two vectors, so that an insertion takes no branch.
    neurons = load(peaks, 0) & 0
    best = neurons + cutoff
    for first in range(0, len(classes), LANES):
        candidates = bits(load(peaks, first) > cutoff) & (1 << min(LANES, len(classes) - first)) - 1
        while candidates:
            channel = first + lowest_bit(candidates)
            candidates &= candidates - 1
            count = 0
            for site in range(sites):
                scratch[at(count)] = site
                count += v[at(site * width + channel)] > cutoff
            for site in scratch[:count]:
                potential = v[at(site * width + channel)]
                above = push(best, -_LOWEST - 1)
                beaten, beaten_above = best < potential, above < potential
                moved = where(
                    beaten_above, push(neurons, 0), (neurons & 0) + (channel * sites + site)
                )
                neurons = where(beaten, moved, neurons)
                best = where(beaten, where(beaten_above, above, (best & 0) + potential), best)
        store(scratch, 0, best)
        cutoff = scratch[len(top) - 1]
    store(scratch, 0, neurons)
    for rank in range(len(top)):
        top[rank] = scratch[rank]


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
    ranks: int,
    peaks: Array,
    scratch: Array,
    places: Array,
    flat: Array,
    v: Array,
    maxima: Array,
    top: Array,
) -> None:
    for neuron in range(len(flat)):
        v[places[neuron]] = flat[neuron]
    summarise(Readout(classes, sites, ranks, peaks, scratch), v, maxima, top, classes[:0])

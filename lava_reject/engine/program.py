"""Lays a network out as the flat tables that the kernels read.

A program is a list of *stages*, each with slots of its own (see `wiring`). Every layer is one. A
recurrent layer is followed by an *echo*, which sums its spikes for the next step, and a spiking
readout by its *twin*, the silent integrators.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.engine.wiring import grid, slots, weight_rows, wire
from lava_reject.errors import InputError
from lava_reject.network import Conv, Dense, Layer, Network, Neuron, Pool, Sparse
from lava_reject.network.inhibition import WRAP
from lava_reject.network.network import INTEGRATOR
from lava_reject.network.synapses import Shape, Synapse, extremes, pair
from lava_reject.runtime.simd import LANES, aligned_zeros, padded

# How a stage gets its input.
RUNS, SPARSE, POOLED, ANY_SPIKE, COPIED = range(5)

STAGE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "start",  # Its slots are start to stop.
            "stop",
            "parts",  # In a layer's own stage: how many it has, with its echo and its twin.
            "kind",  # How it gets its input: RUNS, SPARSE, POOLED, ANY_SPIKE or COPIED.
            "dense",  # Its synapse is `Dense`.
            "sources",  # The first slot of the layer that feeds it.
            "crowd",  # From this many spikes in a step, `sharing` pays; 0 if it cannot be used.
            "moved",  # Add this to a source's slot to find its row of `fanout`.
            "last",  # It is the readout.
            "graded",  # Its input spikes carry values.
            "offset",  # A weight is its stored value plus this.
            "left",  # The summed input is shifted left, then right.
            "right",
            "routed",  # That sum is delayed, copied or added to before the neurons get it.
            "ring",  # Where its delayed input starts in the state's ring,
            "depth",  # and for how many steps.
            "echo",  # How far on the slots of its echo are, and those of its twin.
            "twin",
            "holds",  # It is an echo, and has no neurons.
            "keep",  # What is left of u in a step, of 4096; and of v, 16 bits higher.
            "varied",  # That differs between its neurons.
            "vth",
            "has_dynamics",  # Its neurons have a current, a leak or a bias.
            "subtracts",  # A spike takes the threshold from v, and does not set v to 0.
            "every_step",  # For either reason, its neurons can change in a step without input.
            "fire_once",
            "rising",  # See `_is_rising`.
            "short",  # A step's summed input fits in 16 bits.
        )
    ]
)


class Program(NamedTuple):
    stages: Array  # One STAGE record each.
    # For each source: its first run, the end of its runs, its row of `weights`, and its synapses.
    fanout: Array
    runs: Array  # Target slot, offset into the row (if sparse, the weight), and length.
    weights: Array  # Bytes, unless some synapse needs a ninth bit.
    bias: Array  # For each slot.
    keep: Array  # For each slot: as a stage's `keep`.
    delays: Array  # For each slot: how many steps late its input arrives.
    neurons: Array  # For each slot: its index within its layer, in torch's flattening order.


class _Part(NamedTuple):
    """What becomes a stage. `layer` is None for an echo or a twin."""

    shape: Shape
    before: Shape
    synapse: Synapse | None
    neuron: Neuron | None
    layer: Layer | None = None


def _parts(network: Network) -> Iterator[_Part]:
    for layer, before, shape in zip(
        network.layers, network.shapes, network.shapes[1:], strict=False
    ):
        yield _Part(shape, before, layer.synapse, layer.neuron, layer)
        if layer.recurrent is not None:
            yield _Part(shape, shape, layer.recurrent, None)
    if network.spiking:
        yield _Part(network.shapes[-1], (), None, INTEGRATOR)


def layer_starts(program: Program) -> Array:
    """The first slot of each of the network's layers."""
    stages = program.stages
    return stages["start"][(stages["holds"] == 0) & (stages["kind"] != COPIED)]


def compile_program(network: Network) -> Program:
    """Build the tables."""
    parts = list(_parts(network))
    sizes = [math.prod(grid(part.shape)) for part in parts]
    lines = math.prod(network.input_shape)
    # Stages start on a whole vector of the flags that mark touched vectors.
    bounds = np.cumsum([0] + [LANES * padded(-(-size // LANES)) for size in [lines, *sizes]])
    stages: Array = np.zeros(len(parts), STAGE)
    stages["start"], stages["stop"] = bounds[1:-1], bounds[1:-1] + sizes
    fanout = np.zeros((bounds[-1], 4), np.int32)
    bias, keep, delays, neurons = (aligned_zeros(bounds[-1], np.int32) for _ in range(4))
    sources = neurons[:lines] = np.arange(lines)
    runs: list[Array] = []
    stored = 0
    for number, (part, stage) in enumerate(zip(parts, stages, strict=True)):
        own = stage["start"] + slots(part.shape)
        if part.neuron is None:  # An echo's rows of `fanout` are at its own slots.
            feeder = stages[number - 1]
            stage["holds"] = 1
            stage["moved"] = feeder["echo"] = stage["start"] - feeder["start"]
        if part.synapse is None:
            stage["kind"] = COPIED
        else:
            wiring, first = wire(part.synapse, part.before, part.shape), sum(map(len, runs))
            fanout[sources + stage["moved"]] = wiring.fanout + np.array([first, first, stored, 0])
            stored += wiring.stored
            runs.append(wiring.runs + np.array([stage["start"], 0, 0]))
        if (neuron := part.neuron) is not None:
            kept = np.asarray((4095 - neuron.du) + ((4096 - neuron.dv) << 16))
            keep[own] = np.broadcast_to(kept, part.shape).ravel()
            bias[own] = np.broadcast_to(neuron.bias_mant, part.shape).ravel() << neuron.bias_exp
            stage["keep"], stage["varied"], stage["vth"] = kept.flat[0], kept.ndim, neuron.vth
            stage["has_dynamics"], stage["fire_once"] = neuron.has_dynamics, neuron.fire_once
            stage["subtracts"] = neuron.subtracts
            stage["every_step"] = neuron.has_dynamics or neuron.subtracts
        if part.layer is not None:
            stage["sources"] = sources[0]
            sources, neurons[own], readout = own, np.arange(len(own)), stage
            if part.layer.delays is not None:
                delays[own] = np.broadcast_to(part.layer.delays, part.shape).ravel()
                stage["ring"] = (stages["depth"] * sizes).sum()
                stage["depth"] = part.layer.delays.max() + 1
    owners = [number for number, part in enumerate(parts) if part.layer is not None]
    stages["parts"][owners] = np.diff([*owners, len(parts)])
    readout["last"], stages[0]["graded"] = 1, network.graded
    readout["twin"] = network.spiking * (stages[-1]["start"] - readout["start"])
    stages["routed"] = (stages["depth"] | stages["echo"] | stages["twin"]) != 0
    if stored >= 2**31:
        raise InputError(f"The network needs {stored:,} stored weights; the limit is 2^31.")
    table = np.concatenate(runs).astype(np.int32)
    return with_weights(Program(stages, fanout, table, bias, bias, keep, delays, neurons), network)


def with_weights(program: Program, network: Network) -> Program:
    """Put in the weights and thresholds of a network that differs in nothing else.

    The weights of `Sparse` and `Pool` are part of the runs, and stay.
    """
    stages, tables = program.stages.copy(), []
    for number, (part, stage) in enumerate(zip(_parts(network), stages, strict=True)):
        synapse = part.synapse
        if synapse is None:
            continue
        stored, stage["offset"], shift = _narrowed(weight_rows(synapse))
        tables.append(stored)
        exponent = synapse.weight_exp if isinstance(synapse, Dense | Sparse) else 0
        spare = 8 * isinstance(synapse, Conv)  # Lava's Conv keeps 24 bits.
        stage["left"], stage["right"] = max(exponent, 0) + spare + shift, max(-exponent, 0) + spare
        stage["kind"] = RUNS if isinstance(synapse, Conv | Dense) else SPARSE
        stage["dense"] = isinstance(synapse, Dense)
        if part.layer is None:
            continue
        stage["vth"] = part.layer.neuron.vth
        stage["rising"] = not (stage["graded"] or exponent) and _is_rising(part.layer, part.before)
        if isinstance(synapse, Conv) and not (stage["graded"] or stage["routed"]):
            stage["short"] = max(extremes(synapse, part.before)) >> shift < 2**15
        if stage["dense"] and not (stage["graded"] or stage["rising"] or stage["last"]):
            inputs = math.prod(part.before)
            stage["crowd"] = (inputs // 8 + 64) * (math.prod(part.shape) >= 256)
        if isinstance(synapse, Pool) and number and not stage["last"]:
            stage["kind"] = ANY_SPIKE if _passes_any_spike(part.layer) else POOLED
    weights = aligned_zeros(sum(map(len, tables)), np.result_type(*tables))
    return program._replace(stages=stages, weights=np.concatenate(tables, out=weights))


def _is_rising(layer: Layer, before: Shape) -> bool:
    """Whether a layer fires once, on potentials that can only rise.

    Then all that matters is when a running sum of weights passes vth, and 16 bits can tell.
    """
    if not (layer.neuron.fire_once and isinstance(layer.synapse, Conv | Dense)):
        return False
    gain, loss = extremes(layer.synapse, before)
    return not loss and gain < WRAP and layer.neuron.vth < 2**15 - 1


def _passes_any_spike(layer: Layer) -> bool:
    """Whether a pooling layer fires exactly when a spike reaches it: max pooling."""
    pool, neuron = layer.synapse, layer.neuron
    assert isinstance(pool, Pool)
    plain = not (neuron.has_dynamics or neuron.subtracts or layer.remembers)
    return plain and pool.weight > neuron.vth and pool.weight * math.prod(pair(pool.size)) < WRAP


def _narrowed(weights: Array) -> tuple[Array, int, int]:
    """Bytes if they will do, an offset and a shift, with weights = (bytes + offset) << shift."""
    low, high = weights.min(initial=0), weights.max(initial=0)
    if low >= -128 and high <= 127:
        return weights.astype(np.int8), 0, 0
    if low < 0 < high and (weights & 1).any():
        return weights, 0, 0
    offset, shift = (128, 0) if low == 0 else (-127, 0) if high == 0 else (0, 1)
    return ((weights >> shift) - offset).astype(np.int8), offset, shift

"""The kernel that takes one real-valued layer through some steps."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.backends.floating.wiring import Neurons, Wiring
from lava_reject.network import Spikes
from lava_reject.runtime.jit import inner, kernel

# The rows of a sample's state. Those from DELAYED on hold the input of the coming steps.
U, V, SPIKED, INTEGRAL, DELAYED = range(5)


@kernel
def advance(
    wiring: Wiring,
    neurons: Neurons,
    events: Spikes,
    state: Array,
    rows: Array,
    first: int,
    spikes: Array,
    potentials: Array,
    shown: int,
    operations: Array,
) -> None:
    """Take the samples whose `state` is in `rows` on from the step `first`.

    `events` are theirs, from that step on; a single step's are held throughout. It fills `spikes`,
    (rows, steps, slots), and unless it is empty `potentials`, with the state's row `shown`. It adds
    to `operations`, (rows, steps).
    """
    size, depth = state.shape[2], state.shape[1] - DELAYED
    summed, late = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for sample in range(len(rows)):
        own, work = state[rows[sample]], 0
        for step in range(spikes.shape[1]):
            if step < events.starts.shape[1] - 1:
                summed[:] = 0
                start, end = events.starts[sample, step], events.starts[sample, step + 1]
                if len(wiring.matrix):
                    work = _add_rows(wiring.matrix, events, start, end, summed)
                else:
                    work = _add_runs(wiring, events, start, end, summed)
            operations[sample, step] += work
            arriving = summed
            if depth:
                for slot in range(size):
                    due = (first + step + neurons.delays[slot]) % depth
                    own[DELAYED + due, slot] = summed[slot]
                    late[slot] = own[DELAYED + (first + step) % depth, slot]
                arriving = late
            _update(neurons, own, arriving, first + step, spikes[sample, step])
            if len(potentials):
                for slot in range(size):
                    own[INTEGRAL, slot] += arriving[slot]
                    potentials[sample, step, slot] = own[shown, slot]


@inner
def _event(events: Spikes, at: int) -> tuple[np.uint32, np.float32]:
    return np.uint32(events.lines[at]), events.values[at] if len(events.values) else np.float32(1)


@inner
def _add_rows(matrix: Array, events: Spikes, start: int, end: int, summed: Array) -> int:
    """Events go four at a time, so that the sums are loaded and stored less often."""
    rest = end - (end - start) % 4
    for at in range(start, rest, 4):
        (a, w), (b, x) = _event(events, at), _event(events, at + 1)
        (c, y), (d, z) = _event(events, at + 2), _event(events, at + 3)
        for n in range(len(summed)):
            first, second = w * matrix[a, n] + x * matrix[b, n], y * matrix[c, n] + z * matrix[d, n]
            summed[n] += first + second
    for at in range(rest, end):
        line, value = _event(events, at)
        for n in range(len(summed)):
            summed[n] += value * matrix[line, n]
    return (end - start) * len(summed)


@inner
def _add_runs(wiring: Wiring, events: Spikes, start: int, end: int, summed: Array) -> int:
    lines, runs, weights, work = wiring.lines, wiring.runs, wiring.weights, 0
    for at in range(start, end):
        line, value = _event(events, at)
        for run in range(np.uint64(lines[line, 0]), np.uint64(lines[line, 1])):
            slot, weight = runs[run, 0] + lines[line, 2], runs[run, 1] + lines[line, 3]
            for n in range(np.uint64(runs[run, 2])):
                summed[slot + n] += value * weights[weight + n]
            work += runs[run, 2]
    return work


@inner
def _update(neurons: Neurons, state: Array, arriving: Array, step: int, spikes: Array) -> None:
    """Separate loops, each over few arrays, are ones that LLVM can vectorise."""
    u, v, spiked, zero = state[U], state[V], state[SPIKED], np.float32(0)
    for n in range(len(u)):
        bias = neurons.bias[n] * np.float32(step >= neurons.bias_delays[n])
        u[n] = neurons.keep_u[n] * u[n] + (arriving[n] + bias)
    for source in range(len(neurons.recurrent)):
        if spiked[source]:
            count, row = spiked[source], neurons.recurrent[source]
            for n in range(len(u)):
                u[n] += count * row[n]
    for n in range(len(u)):
        level = neurons.keep_v[n] * v[n] + u[n] + neurons.drift[n] - neurons.taken_late * spiked[n]
        v[n] = zero if neurons.refractory & (spiked[n] > zero) else level
    for n in range(len(u)):
        level, reset = v[n], neurons.v_reset[n]
        count = min(np.floor(level), neurons.most) if level > neurons.threshold else zero
        v[n] = reset if neurons.resets & (count > zero) else level - neurons.taken * count
        spiked[n] = count
    for n in range(len(u)):
        spikes[n] = np.int32(spiked[n])

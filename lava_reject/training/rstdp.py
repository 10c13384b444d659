"""Reward-modulated STDP for the DCSNN's last convolution (Mozafari et al. 2019).

The layer never fires, so only which inputs spiked matters, not when. The neuron with the largest
last potential decides, and only its feature learns.
"""

from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import inner, kernel
from lava_reject.runtime.simd import LANES, aligned_zeros, load, lowest_bit, padded, store, widen

_LEVELS = 127  # The forward pass uses 7-bit weights, near those that the chip will hold.
_GROUP = 256  # This many of them sum within 16 bits.
_STRIDE = 4 * LANES  # Features summed in one pass over the inputs.


class Rule(NamedTuple):
    """Weight changes for inputs that (spiked, did not), and the range that weights keep."""

    reward: tuple[float, float] = (0.0, 0.0)
    punishment: tuple[float, float] = (0.0, 0.0)
    bounds: tuple[float, float] = (0.0, 1.0)
    margin: float = 1.0  # A win by more than this share of its potential earns no reward.


class Outcome(NamedTuple):
    """Fractions of the samples seen."""

    accuracy: float
    rewarded: float


class Learner:
    """The weights under training, for inputs of one shape."""

    def __init__(self, weights: Array, classes: Array) -> None:
        """`weights` is shaped as for `Conv`; `classes` has each feature's class."""
        features, channels, size, _ = weights.shape
        self._classes = classes.astype(np.int64)
        self._exact = np.ascontiguousarray(weights.transpose(0, 2, 3, 1), np.float32)
        self._coarse = aligned_zeros(
            (size, size, channels, -(-features // _STRIDE) * _STRIDE), np.int8
        )
        self._coarse[..., :features] = np.moveaxis(np.rint(self._exact * _LEVELS), 0, -1)

    @property
    def weights(self) -> Array:
        return self._exact.transpose(0, 3, 1, 2).copy()

    def learn(self, spiked: Array, labels: Array, rows: Array, rule: Rule) -> Outcome:
        """Learn from `rows` of what `pack` returned, in order. `Rule()` changes nothing."""
        counts = _learn(self._exact, self._coarse, self._classes, spiked, labels, rows, rule)
        return Outcome(*(count / len(rows) for count in counts))


def pack(spiked: Array) -> Array:
    """From (samples, channels, height, width) to 32 channels a word, channels last."""
    samples, channels, height, width = spiked.shape
    wide = np.zeros((samples, height, width, padded(channels)), np.bool_)
    wide[..., :channels] = np.moveaxis(spiked, 1, -1)
    return np.packbits(wide, axis=-1, bitorder="little").view("<u4")


@kernel
def _learn(
    exact: Array,
    coarse: Array,
    classes: Array,
    spiked: Array,
    labels: Array,
    rows: Array,
    rule: Rule,
) -> tuple[int, int]:
    height, width, words = spiked.shape[1:]
    potentials = np.empty((height, width, coarse.shape[3]), np.int32)
    peaks = np.empty(coarse.shape[3], np.int32)
    active = np.empty(words * LANES, np.int64)
    wins = rewards = 0
    for row in rows:
        if not _forward(coarse, spiked[row], active, potentials):
            continue
        winner, best, rival = _decide(potentials, classes, peaks)
        changes = rule.punishment
        if classes[winner[0]] == labels[row]:
            wins += 1
            if best - rival > rule.margin * best:
                continue
            rewards += 1
            changes = rule.reward
        if changes[0] or changes[1]:
            _update(exact, coarse, spiked[row], winner, changes, rule)
    return wins, rewards


@inner
def _forward(coarse: Array, spiked: Array, active: Array, potentials: Array) -> int:
    """Fill the last potentials, and count the input spikes."""
    size, _, _, features = coarse.shape
    height, width, words = spiked.shape
    potentials[:] = 0
    total = 0
    for row in range(height):
        for column in range(width):
            count = 0
            for word in range(words):
                mask = np.int64(spiked[row, column, word])
                while mask:
                    active[count] = (word * LANES + lowest_bit(mask)) * features
                    mask &= mask - 1
                    count += 1
            total += count
            for y in range(max(row - size // 2, 0), min(row + size // 2 + 1, height)):
                for x in range(max(column - size // 2, 0), min(column + size // 2 + 1, width)):
                    tap = coarse[row - y + size // 2, column - x + size // 2]
                    for first in range(0, count, _GROUP):
                        _add_rows(tap, active[first : min(first + _GROUP, count)], potentials[y, x])
    return total


@inner
def _decide(
    potentials: Array, classes: Array, peaks: Array
) -> tuple[tuple[int, int, int], int, int]:
    """The winner (feature, y, x), its potential, and the largest potential of another class."""
    height, width, _ = potentials.shape
    peaks[:] = 0
    for y in range(height):
        for x in range(width):
            for feature in range(len(peaks)):
                peaks[feature] = max(peaks[feature], potentials[y, x, feature])
    winner = rival = 0
    for feature in range(len(classes)):
        if peaks[feature] > peaks[winner]:
            winner = feature
    for feature in range(len(classes)):
        if classes[feature] != classes[winner]:
            rival = max(rival, peaks[feature])
    site = 0
    while potentials[site // width, site % width, winner] != peaks[winner]:
        site += 1
    return (winner, site // width, site % width), peaks[winner], rival


@inner
def _add_rows(weights: Array, rows: Array, sums: Array) -> None:
    for first in range(0, len(sums), _STRIDE):
        a = b = c = d = widen(load(weights, 0)) & 0
        for row in rows:
            a = a + widen(load(weights, row + first))
            b = b + widen(load(weights, row + first + LANES))
            c = c + widen(load(weights, row + first + 2 * LANES))
            d = d + widen(load(weights, row + first + 3 * LANES))
        slot = first
        for part in (a, b, c, d):
            store(sums, slot, load(sums, slot) + widen(part))
            slot += LANES


@inner
def _update(
    exact: Array,
    coarse: Array,
    spiked: Array,
    winner: tuple[int, int, int],
    changes: tuple[float, float],
    rule: Rule,
) -> None:
    feature, y, x = winner
    size, _, channels, _ = coarse.shape
    on, off = np.float32(changes[0]), np.float32(changes[1])
    low, high = np.float32(rule.bounds[0]), np.float32(rule.bounds[1])
    for tap_y in range(size):
        for tap_x in range(size):
            row, column = y + tap_y - size // 2, x + tap_x - size // 2
            inside = 0 <= row < spiked.shape[0] and 0 <= column < spiked.shape[1]
            weights = exact[feature, tap_y, tap_x]
            for channel in range(channels):  # Padding never spikes.
                spike = inside and spiked[row, column, channel // LANES] >> channel % LANES & 1 != 0
                weights[channel] = min(max(weights[channel] + (on if spike else off), low), high)
                coarse[tap_y, tap_x, channel, feature] = np.rint(
                    weights[channel] * np.float32(_LEVELS)
                )

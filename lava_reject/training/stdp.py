"""Unsupervised STDP for a convolution of fire-once neurons (Mozafari et al. 2019)."""

from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import inner, kernel


class Competition(NamedTuple):
    """Who learns from a sample."""

    threshold: float
    winners: int
    radius: int  # A winner rules out its feature, and every position this near.


@kernel
def learn(
    weights: Array, arrivals: Array, steps: int, rule: Competition, rates: Array, depression: float
) -> None:
    """Update `weights`, shaped (inputs, kernel, kernel, features), one sample after another.

    `arrivals` is (samples, inputs, height, width): each input's spike step, or `steps` for never.
    A winner's weights move by a w (1 - w), with a the sample's rate where the input spiked no
    later than the winner, and -depression times that elsewhere.
    """
    size, features = weights.shape[2:]
    height, width = arrivals.shape[2:]
    potentials = np.empty((height, width, features), np.float32)
    barred = np.empty((height, width), np.bool_)
    strongest = np.empty((height, width), np.int64)
    taken = np.empty(features, np.bool_)
    winners = np.empty((rule.winners, 4), np.int64)
    for sample in range(len(arrivals)):
        potentials[:] = 0
        barred[:] = False
        taken[:] = False
        count = 0
        for step in range(steps):
            _integrate(weights, arrivals[sample], step, barred, potentials)
            _nominate(potentials, rule.threshold, barred, strongest)
            count = _compete(
                potentials, strongest, rule.radius, step, barred, taken, winners, count
            )
            if count == rule.winners:
                break
        for feature, y, x, step in winners[:count]:
            for channel, tap_y, tap_x in np.ndindex(weights.shape[:3]):
                row, column = y + tap_y - size // 2, x + tap_x - size // 2
                inside = 0 <= row < height and 0 <= column < width
                causal = inside and arrivals[sample, channel, row, column] <= step
                rate = rates[sample] * (1 if causal else -depression)
                weight = weights[channel, tap_y, tap_x, feature]
                weight += rate * weight * (1 - weight)
                weights[channel, tap_y, tap_x, feature] = max(min(weight, _TOP), _BOTTOM)


# A weight of exactly 0 or 1 would never move again.
_BOTTOM, _TOP = 1e-6, 1 - 1e-6


@inner
def _integrate(
    weights: Array, arrivals: Array, step: int, barred: Array, potentials: Array
) -> None:
    size = weights.shape[1]
    channels, height, width = arrivals.shape
    for channel in range(channels):
        for row in range(height):
            for column in range(width):
                if arrivals[channel, row, column] != step:
                    continue
                for y in range(max(row - size // 2, 0), min(row + size // 2 + 1, height)):
                    for x in range(max(column - size // 2, 0), min(column + size // 2 + 1, width)):
                        if not barred[y, x]:
                            added = weights[channel, row - y + size // 2, column - x + size // 2]
                            summed = potentials[y, x]
                            for feature in range(len(summed)):
                                summed[feature] += added[feature]


@inner
def _nominate(potentials: Array, threshold: float, barred: Array, strongest: Array) -> None:
    """At each position that first fires now, only the strongest feature competes; else -1."""
    for y in range(barred.shape[0]):
        for x in range(barred.shape[1]):
            strongest[y, x] = -1
            if barred[y, x]:
                continue
            here, above = potentials[y, x], 0
            for feature in range(len(here)):
                above += here[feature] > np.float32(threshold)
            if above:
                best = 0
                for feature in range(len(here)):
                    if here[feature] > here[best]:
                        best = feature
                strongest[y, x], barred[y, x] = best, True


@inner
def _compete(
    potentials: Array,
    strongest: Array,
    radius: int,
    step: int,
    barred: Array,
    taken: Array,
    winners: Array,
    count: int,
) -> int:
    """Add this step's nominees to `winners` (feature, y, x, step), strongest first."""
    while count < len(winners):
        best, best_y, best_x = 0.0, -1, -1
        for y in range(barred.shape[0]):
            for x in range(barred.shape[1]):
                feature = strongest[y, x]
                if feature >= 0 and not taken[feature] and potentials[y, x, feature] > best:
                    best, best_y, best_x = potentials[y, x, feature], y, x
        if best_y < 0:
            break
        winner = winners[count]
        winner[0], winner[1], winner[2], winner[3] = strongest[best_y, best_x], best_y, best_x, step
        taken[winner[0]] = True
        rows = slice(max(best_y - radius, 0), best_y + radius + 1)
        columns = slice(max(best_x - radius, 0), best_x + radius + 1)
        barred[rows, columns] = True
        strongest[rows, columns] = -1
        count += 1
    return count

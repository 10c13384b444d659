"""A sequential test that a stream is still like what came before: a conformal test martingale.

Each new value is ranked among all earlier ones, with ties broken at random. While the values are
exchangeable, those ranks are independent and uniform (Vovk), so no betting on them can be expected
to gain. By Ville's inequality, the chance that a gambler's capital *ever* grows by 1 / a is then at
most a, however long the stream.

The capital is shared out over the samples at which a change might start, with a share of about
1 / (k log^2 k) for the k-th. So a change after k clean samples must win back only about log k.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import inner, kernel

_BITS = 18  # Values are ranked by this many leading bits, so that memory does not grow.
# Each bet is on ranks whose normal scores have this mean, in this share of the samples.
_BETS = np.array([(0.25, 1), (0.5, 1), (1, 1), (2, 1), (2, 0.3), (3, 0.1)], np.float64)
_PATIENCE = 100  # The first samples get no larger a share than this one.


class Alarm(NamedTuple):
    """The sample at which a sign raised it, counted from the start of the stream."""

    at: int
    sign: int


class Martingale:
    """One for each column of signs, in which higher is stranger. They share `false_alarms`."""

    def __init__(self, pool: Array, false_alarms: float, seed: int) -> None:
        signs = pool.shape[1]
        self.seen, self._pooled = 0, len(pool)
        self.alarm: Alarm | None = None
        self._bar = math.log(signs / false_alarms)
        self._random = np.random.default_rng([seed, 2])
        self._counts = np.zeros((signs, 2**_BITS + 1), np.int64)
        self._capital = np.full((signs, len(_BETS)), -np.inf)
        _rank(_keys(pool), self._counts, 0, np.zeros(pool.shape))

    def observe(self, signs: Array) -> Array:
        """Take in rows. Return the log capital after each, over that which an alarm takes."""
        draws = self._random.random(signs.shape)
        ranks = _rank(_keys(signs), self._counts, self._pooled + self.seen, draws)
        scores = -ndtri(ranks.clip(1e-300, 1 - 1e-16))
        evidence = _bet(scores, self._capital, self.seen, _BETS) / self._bar
        if self.alarm is None and (crossed := (evidence >= 1).any(axis=1)).any():
            row = int(crossed.argmax())
            self.alarm = Alarm(self.seen + row, int(evidence[row].argmax()))
        self.seen += len(signs)
        return evidence


def _keys(values: Array) -> Array:
    """Integers from 1 that fall as the values rise."""
    bits = (values.clip(-1e38, 1e38).astype(np.float32) + np.float32(0)).view(np.int32)
    rising = np.where(bits < 0, ~bits, bits.astype(np.int64) + 2**31)
    return np.ascontiguousarray(2**_BITS - (rising >> 32 - _BITS))


@kernel
def _rank(keys: Array, counts: Array, before: int, draws: Array) -> Array:
    """The share of all values so far that are stranger than each. `counts` are Fenwick trees."""
    ranks = np.empty(keys.shape)
    for row in range(len(keys)):
        for sign, tree in enumerate(counts):
            key = place = keys[row, sign]
            while place < len(tree):
                tree[place] += 1
                place += place & -place
            stranger = _up_to(tree, key - 1)
            tied = _up_to(tree, key) - stranger
            ranks[row, sign] = (stranger + draws[row, sign] * tied) / (before + row + 1)
    return ranks


@inner
def _up_to(tree: Array, key: int) -> int:
    total = 0
    while key:
        total += tree[key]
        key &= key - 1
    return total


@kernel
def _bet(scores: Array, capital: Array, before: int, bets: Array) -> Array:
    """`capital` is the log of what each bet has made of the shares put in so far."""
    totals = np.empty(scores.shape)
    for row in range(len(scores)):
        waiting = np.log(_PATIENCE) / np.log(_PATIENCE + before + row + np.arange(2))
        share = np.log((waiting[0] - waiting[1]) / len(bets))
        for sign in range(scores.shape[1]):
            total = np.log(waiting[1])
            for bet in range(len(bets)):
                mean, part = bets[bet, 0], bets[bet, 1]
                gain = np.log(part) + mean * (scores[row, sign] - mean / 2)
                capital[sign, bet] = np.logaddexp(capital[sign, bet], share)
                capital[sign, bet] += np.logaddexp(gain, np.log(1 - part))
                total = np.logaddexp(total, capital[sign, bet])
            totals[row, sign] = total
    return totals

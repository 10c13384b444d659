"""A sequential test that a stream is still like what came before: a conformal test martingale.

Each new value is ranked among all earlier ones, with ties broken at random. While the values are
exchangeable, those ranks are independent and uniform (Vovk), so no betting on them can be expected
to gain.
"""

import math

import numpy as np
from scipy.special import ndtri

from lava_reject.arguments.arrays import Array
from lava_reject.monitoring.betting import Capital
from lava_reject.runtime.jit import inner, kernel

_BITS = 18  # Values are ranked by this many leading bits, so that memory does not grow.
# Each bet is on ranks whose normal scores have this mean, in this fraction of the samples.
_MEANS, _FRACTIONS = np.array([(0.25, 1), (0.5, 1), (1, 1), (2, 1), (2, 0.3), (3, 0.1)]).T


class Martingale:
    """One for each column of nonconformity scores. They share the chance of `false_alarms`."""

    def __init__(self, pool: Array, false_alarms: float, seed: int) -> None:
        signs, self._pooled = pool.shape[1], len(pool)
        self._alarm_at = math.log(signs / false_alarms)
        self._random = np.random.default_rng([seed, 2])
        self._counts = np.zeros((signs, 2**_BITS + 1), np.int64)
        self._capital = Capital(signs, len(_MEANS))
        _rank(_keys(pool), self._counts, 0, np.zeros(pool.shape))

    def observe(self, signs: Array) -> Array:
        """Take in rows. Return the log capital after each, over that which an alarm takes."""
        draws = self._random.random(signs.shape)
        ranks = _rank(_keys(signs), self._counts, self._pooled + self._capital.rounds, draws)
        scores = -ndtri(ranks.clip(1e-300, 1 - 1e-16))[:, :, None]
        gains = np.log(1 - _FRACTIONS + _FRACTIONS * np.exp(_MEANS * (scores - _MEANS / 2)))
        return self._capital.bet(gains) / self._alarm_at


def _keys(values: Array) -> Array:
    """Integers from 1 that fall as the values rise."""
    bits = (values.clip(-1e38, 1e38).astype(np.float32) + np.float32(0)).view(np.int32)
    rising = np.where(bits < 0, ~bits, bits.astype(np.int64) + 2**31)
    return np.ascontiguousarray(2**_BITS - (rising >> 32 - _BITS))


@kernel
def _rank(keys: Array, counts: Array, before: int, draws: Array) -> Array:
    """The fraction of all values so far that are stranger than each. `counts` are Fenwick trees."""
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

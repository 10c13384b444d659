"""Testing by betting, against a change that may start at any sample.

While nothing has changed, no bet can be expected to gain. By Ville's inequality, the chance that
the capital *ever* grows by 1 / a is then at most a, however long the stream.

The capital is divided over the samples at which a change might start, with about 1 / (k log^2 k)
for the k-th. So a change after k clean samples must win back only about log k.
"""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import kernel

_EVEN_START = 100  # The first samples get no more capital than this one.


class Capital:
    """The capital of several tests, each an even mixture of some bets.

    `at_once` is the fraction that is staked from the first sample on.
    """

    def __init__(self, tests: int, bets: int, at_once: float = 0.0) -> None:
        self._staked = np.full((tests, bets), np.log(at_once / bets) if at_once else -np.inf)
        self._later, self.rounds = 1 - at_once, 0

    def bet(self, gains: Array) -> Array:
        """From log gains shaped (samples, tests, bets), each test's log capital after each."""
        totals = _bet(np.ascontiguousarray(gains), self._staked, self.rounds, self._later)
        self.rounds += len(gains)
        return totals


@kernel
def _bet(gains: Array, staked: Array, before: int, later: float) -> Array:
    samples, tests, bets = gains.shape
    totals = np.empty((samples, tests))
    for row in range(samples):
        unstaked = later * np.log(_EVEN_START) / np.log(_EVEN_START + before + row + np.arange(2))
        stake = np.log((unstaked[0] - unstaked[1]) / bets)
        for test in range(tests):
            total = np.log(unstaked[1])
            for bet in range(bets):
                staked[test, bet] = np.logaddexp(staked[test, bet], stake) + gains[row, test, bet]
                total = np.logaddexp(total, staked[test, bet])
            totals[row, test] = total
    return totals

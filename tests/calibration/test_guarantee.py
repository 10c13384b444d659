"""The certificate against a known true risk. `make guarantee` takes 1,000 draws of each world."""

import numpy as np
import pytest
from scipy.stats import binom
from worlds import KINDS, REPEATING, World, contest, sgr

pytestmark = pytest.mark.statistical
DRAWS = [(False, 400), (True, 120)]


def most(draws, bound):
    """A rate of `bound` gives more than this many once in a hundred runs."""
    return binom.ppf(0.99, draws, bound)


@pytest.mark.parametrize(("early_exit", "draws"), DRAWS)
def test_the_draws_are_enough_to_catch_three_times_the_bound(early_exit, draws):
    assert binom.sf(most(draws, 0.05), draws, 0.15) > 0.9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("early_exit", "draws"), DRAWS)
def test_the_guarantee_holds_and_answers_more_than_sgr(kind, early_exit, draws):
    world = World.of(kind, 4000)
    contests = (contest(world.draw(2000, seed), [sgr], early_exit, seed) for seed in range(draws))
    (coverage, risk, steps), theirs = np.transpose(
        [list(map(world.truth, c)) for c in contests], (1, 2, 0)
    )
    assert (risk > 0.05).sum() <= most(draws, 0.05)
    assert coverage.mean() >= theirs[0].mean()
    assert (steps.mean() < 3.8) == early_exit


@pytest.mark.parametrize("kind", REPEATING)
@pytest.mark.parametrize(("early_exit", "draws"), DRAWS)
def test_it_holds_where_rows_repeat_and_so_do_the_bounds_on_alarms(kind, early_exit, draws):
    world = World.of(kind, 10_000)
    trials = [world.trial(2500, seed, early_exit, risk=0.08) for seed in range(draws)]
    coverage, risk, alarms, refutations = np.transpose(trials)
    assert (risk > 0.08).sum() <= most(draws, 0.05)
    assert max(alarms.sum(), refutations.sum()) <= most(draws, 0.01)
    assert coverage.mean() > (0.2 if "copies" in kind else 0.3)  # Copies bring only their errors.

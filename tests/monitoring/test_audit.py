"""The audit: how soon it refutes, how rarely it is wrong, and a slow version of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import answers_to_refute

from lava_reject.monitoring import audit
from lava_reject.monitoring.audit import Audit


@pytest.mark.parametrize(("risk", "most"), [(0.1, 50), (0.045, 200), (0.023, 1000)])
def test_a_false_certificate_is_soon_refuted(risk, most):
    assert np.median(answers_to_refute(0.01, risk, 300, length=2000)) <= most


@pytest.mark.statistical
def test_a_true_certificate_is_hardly_ever_refuted():
    assert np.isfinite(answers_to_refute(0.01, 0.01, 1000)).mean() <= 0.01


def refuted_at(wrong, risk=0.01, replayed=None, cuts=()):
    test, replayed = Audit(risk), np.zeros(len(wrong), bool) if replayed is None else replayed
    for part in np.split(np.arange(len(wrong)), cuts):
        test.observe(part, wrong[part], replayed[part])
    return test.result.at


@given(st.lists(st.booleans(), min_size=1, max_size=30), st.sampled_from([0.05, 0.2]))
def test_it_is_the_plain_mixture_of_likelihood_ratios(marks, risk):
    wrong, odds = np.array(marks), risk / (1 - risk) * audit._ODDS_RATIOS
    others = odds / (1 + odds)
    ratios = np.where(wrong[:, None], others / risk, (1 - others) / (1 - risk))
    later = (1 - audit._FROM_THE_START) * np.log(100) / np.log(100 + np.arange(len(wrong) + 1))
    stakes = -np.diff(later) + audit._FROM_THE_START * (np.arange(len(wrong)) == 0)
    capital = [
        later[end + 1] + sum(stakes[k] * ratios[k : end + 1].prod(0).mean() for k in range(end + 1))
        for end in range(len(wrong))
    ]
    expected = next((end for end, value in enumerate(capital) if value >= 100), None)
    assert refuted_at(wrong, risk, cuts=[1, 7]) == expected


def test_a_long_clean_stretch_does_not_hide_a_later_rise():
    wrong = np.random.default_rng(0).random(50_500) < np.where(
        np.arange(50_500) < 50_000, 0.002, 0.1
    )
    assert 50_000 < refuted_at(wrong) < 50_300


def test_neither_counting_replays_nor_leaving_them_out_hides_errors():
    random = np.random.default_rng(0)
    replayed, bad = random.random(5000) < 0.9, random.random(5000) < 0.08
    assert refuted_at(bad & ~replayed) is None
    assert refuted_at(bad & ~replayed, replayed=replayed) is not None
    assert refuted_at(bad & replayed, replayed=replayed) is not None

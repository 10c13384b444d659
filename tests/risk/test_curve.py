import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lava_reject import InputError, RiskCoverage
from lava_reject.risk.bootstrap import DRAWS, resampled_aurcs

ROWS = st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=70)


def test_four_distinct_scores():
    curve = RiskCoverage.of([4, 3, 2, 1], [0, 1, 0, 1])
    assert curve.risk == pytest.approx([0, 1 / 2, 1 / 3, 1 / 2])
    assert (curve.aurc, curve.augrc) == pytest.approx((1 / 3, 3 / 16))


@pytest.mark.parametrize("wrong", sorted(set(itertools.permutations([0, 0, 1, 1]))))
def test_four_equal_scores(wrong):
    curve = RiskCoverage.of([7] * 4, wrong)
    assert (curve.coverage.tolist(), curve.risk.tolist()) == ([1], [0.5])
    assert (curve.aurc, curve.augrc) == pytest.approx((0.5, 0.25))


def test_coverage_is_the_largest_that_meets_the_risk():
    assert RiskCoverage.of(np.arange(40), np.arange(40) == 39).coverage_at(0.05) == 1


@pytest.mark.parametrize(("name", "aurc"), [("mnist", 0.00023221), ("cifar10", 0.00849198)])
def test_ordinary_classifiers_in_any_row_order(shared, name, aurc):
    probabilities = np.load(shared / f"outputs/{name}_test_set_pyx.npy")
    wrong = probabilities.argmax(1) != np.load(
        shared / f"outputs/{name}_test_set_original_labels.npy"
    )
    for order in (np.arange(10_000), np.argsort(wrong), np.argsort(~wrong)):
        curve = RiskCoverage.of(probabilities.max(1)[order], wrong[order])
        assert curve.aurc == pytest.approx(aurc, abs=5e-9)


@given(ROWS)
def test_the_areas_equal_their_definitions(rows):
    scores, wrong = map(np.array, zip(*rows, strict=True))
    n = len(rows)
    shared_blame = [wrong[scores == score].mean() for score in sorted(scores, reverse=True)]
    errors = np.r_[0, np.cumsum(shared_blame)]
    risks = errors / np.maximum(np.arange(n + 1), 1)
    perfect = (np.sort(wrong).cumsum() / np.arange(1, n + 1)).mean()
    strips = [max(risks[k * n // 20], risks[(k + 1) * n // 20]) / 20 for k in range(20)]
    curve = RiskCoverage.of(scores, wrong)
    assert curve.aurc == pytest.approx(risks[1:].mean())
    assert curve.excess_aurc == pytest.approx(risks[1:].mean() - perfect)
    assert curve.augrc == pytest.approx((errors[1:] + errors[:-1]).sum() / 2 / n**2)
    assert curve.rc_area == pytest.approx(sum(strips))


@given(ROWS)
def test_the_bootstrap_equals_resampling_whole_groups(rows):
    scores, wrong = map(np.array, zip(*rows, strict=True))
    groups = np.arange(len(rows)) // 3
    areas = resampled_aurcs({"a": scores}, wrong, groups, np.random.default_rng(1))["a"]
    assert len(areas) == DRAWS
    random, count = np.random.default_rng(1), groups.max() + 1
    for area in areas[:4]:
        drawn = np.concatenate(
            [np.flatnonzero(groups == g) for g in random.integers(count, size=count)]
        )
        assert area == pytest.approx(RiskCoverage.of(scores[drawn], wrong[drawn]).aurc)


@pytest.mark.parametrize(
    ("scores", "wrong"), [([], []), ([1, np.nan], [0, 1]), ([1], [0, 1]), ([1], [2])]
)
def test_bad_rows_are_refused(scores, wrong):
    with pytest.raises(InputError):
        RiskCoverage.of(scores, wrong)

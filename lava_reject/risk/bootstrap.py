"""AURC on resampled rows, for paired comparisons of scores."""

from collections.abc import Mapping

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.risk.curve import mean_risk
from lava_reject.runtime.parallel import spans

DRAWS = 400


def resampled_aurcs(
    confidences: Mapping[str, Array], wrong: Array, groups: Array, random: np.random.Generator
) -> dict[str, Array]:
    """Each score's AURC in `DRAWS` resamples, the same for every score. Groups are drawn whole."""
    _, member = np.unique(groups, return_inverse=True)
    count = member.max() + 1
    layouts = {name: _segments(confidence, wrong) for name, confidence in confidences.items()}
    areas = {name: np.empty(DRAWS) for name in confidences}
    for draws in spans(DRAWS, max(1, 2**21 // len(wrong))):
        drawn = range(draws.start, draws.stop)
        weights = np.stack(
            [np.bincount(random.integers(count, size=count), minlength=count) for _ in drawn]
        )
        for name, (order, ends, mistakes, known) in layouts.items():
            accepted = weights[:, member[order]].cumsum(axis=1)[:, ends]
            errors = np.pad(weights[:, member[mistakes]].cumsum(axis=1), ((0, 0), (1, 0)))[:, known]
            areas[name][draws] = mean_risk(accepted, errors)
    return areas


def _segments(confidence: Array, wrong: Array) -> tuple[Array, Array, Array, Array]:
    """The rows from the top; where the curve bends; the wrong rows; and how many precede a bend."""
    order = np.argsort(-confidence, kind="stable")
    ends = np.flatnonzero(np.r_[confidence[order][1:] != confidence[order][:-1], True])
    known = wrong[order].cumsum()[ends]
    has_errors = np.diff(known, prepend=0) > 0
    bends = has_errors | np.r_[has_errors[1:], True]
    return order, ends[bends], order[wrong[order]], known[bends]

"""Plans the sequence of rules that a chain's certificate chooses from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import expit

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.rules import ANSWER_ALL, spaced
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, Predictions, weighed
from lava_reject.risk import RiskCoverage
from lava_reject.scores import Evidence
from lava_reject.scores.logistic import fit_log_odds, log_odds

_RULES = 500
# The second stage's predictions on rows of the first stage's log, given in rising order.
Second = Callable[[Array], Predictions]


@dataclass(frozen=True, eq=False)
class ChainRules:
    """Each row of `rules` is the first stage's threshold, and the second's."""

    base: Chain
    second: Second
    rules: Array
    planned_for_one_risk: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.base.first.name

    def counts(self, evidence: Evidence) -> tuple[Array, Array]:
        first, second = _predictions(self.base.first, self.second, evidence)
        early = np.where(first.silent, -np.inf, first.confidence)
        late = np.where(second.silent, -np.inf, self.base.confidence(first, second))
        totals = np.zeros((2, len(self.rules)), np.int64)
        for threshold in np.unique(self.rules[:, 0]):
            passed, own = early < threshold, self.rules[:, 0] == threshold
            wrong = np.where(passed, second.label, first.label) != evidence.labels
            curve = RiskCoverage.of(np.where(passed, late, np.inf), wrong)
            totals[:, own] = curve.counts(self.rules[own, 1])
        return totals[0], totals[1]

    def policy(self, rule: int) -> Chain:
        return self.base.at(*self.rules[rule].tolist())


def plan_chain(base: Chain, second: Second, evidence: Evidence, first_risk: float) -> ChainRules:
    """The first stage keeps its surest samples, as many as should err at about `first_risk`.

    The rules then loosen the second stage. In the strictest, the first is as strict as the second.
    """
    early, late = _predictions(base.first, second, evidence)
    active, order = ~early.silent, np.argsort(-np.where(early.silent, -np.inf, early.confidence))
    order = order[active[order]]
    right = fit_log_odds(early.confidence[active, None], (early.label == evidence.labels)[active])
    sure = log_odds(early.confidence[order, None], right)
    # The fit is steadier than the count of errors, but it can misjudge a score of another scale.
    expected = np.minimum(
        expit(-sure).cumsum(), 1 + (early.label != evidence.labels)[order].cumsum()
    )
    allowed = first_risk * np.arange(len(order) + 1)
    kept = int(np.flatnonzero(np.r_[0, expected] <= allowed)[-1])
    limits = np.r_[np.inf, early.confidence[order]]
    # Easy rows would teach the second stage that it is always right, but it needs enough rows.
    hard = ~late.silent & ~np.isin(np.arange(len(active)), order[: min(kept, len(order) * 3 // 4)])
    rows = weighed(early, late)
    weights = fit_log_odds(rows[hard], (late.label == evidence.labels)[hard], fall_back=True)
    odds = np.r_[log_odds(rows[hard], weights), sure[:kept]]
    thresholds = spaced(odds if len(odds) else np.array([ANSWER_ALL]), _RULES)
    surer = (sure[:kept, None] >= thresholds).sum(axis=0)
    surer = np.where(surer == kept, kept, surer - surer % max(kept // 16, 1))  # Few, to count fast.
    return ChainRules(
        replace(base, weights=weights), second, np.column_stack([limits[surer], thresholds])
    )


def _predictions(
    first: Policy, second: Second, evidence: Evidence
) -> tuple[Predictions, Predictions]:
    return Predictions.of(first.conclude(evidence)), second(np.asarray(evidence.rows))

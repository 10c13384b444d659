"""Plans the sequence of stopping rules that an early-exit certificate chooses from."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import bdtrik, expit

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.rules import ANSWER_ALL, Thresholds
from lava_reject.policy import Policy
from lava_reject.policy.early import EarlyExit, stop
from lava_reject.scores import Evidence
from lava_reject.scores.logistic import fit_log_odds, log_odds
from lava_reject.scores.neighbours.reference import FittingEvidence
from lava_reject.scores.prefixes import as_many_as_fit, prefixes

_Rule = tuple[float, float, float, float]  # `EarlyExit`'s last four fields.
_RULES = 300
_MOST_LOOKS = 64


@dataclass(frozen=True, eq=False)
class StoppingRules:
    """Each row of `rules` is (answer_at, reject_under, the last step's threshold)."""

    base: Policy
    early: EarlyExit
    rules: Array
    planned_for_one_risk: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self.base.name

    def counts(self, evidence: Evidence) -> tuple[Array, Array]:
        ranking, labels = self.base.score.ranking(evidence), evidence.labels
        totals, start = np.zeros((len(self.rules), 2), np.int64), 0
        policies = [self.policy(rule) for rule in range(len(self.rules))]
        looks = _looks(evidence.spec.steps)
        limits = [
            [each[looks[:-1]] for each in one.early.thresholds] for one in policies if one.early
        ]
        for chunk in evidence.chunks():
            rows = slice(start, start := start + len(chunk))
            odds = [self.early.log_odds(chunk, step) for step in looks[:-1]]
            right, accept = np.stack(odds, axis=-1)
            wrong = chunk.leading(slice(None))[:, looks] != labels[rows, None]
            for total, policy, (high, low) in zip(totals, policies, limits, strict=True):
                step, answered = stop(right, accept, high, low)
                answered |= (step == wrong.shape[1] - 1) & (ranking[rows] >= policy.threshold)
                total += answered.sum(), wrong[answered, step[answered]].sum()
        return totals[:, 0], totals[:, 1]

    def policy(self, rule: int) -> Policy:
        answer_at, reject_under, threshold = self.rules[rule].tolist()
        early = replace(self.early, answer_at=answer_at, reject_under=reject_under)
        return replace(self.base, threshold=threshold, early=early)


def plan_stopping(
    base: Policy,
    evidence: FittingEvidence,
    certifying: int,
    risk: float,
    confidence: float,
    max_loss: float,
) -> StoppingRules:
    """Find the rule with the fewest steps that gives up at most `max_loss` of coverage.

    The search flatters the rule that it picks, so each loss counts one standard error higher. The
    sequence then moves all three of that rule's thresholds together, to either side.
    """
    spec, looks = evidence.spec, _looks(evidence.spec.steps)
    steps, evidence = len(looks), as_many_as_fit(evidence, len(looks))
    reference_prior = evidence.reference_prior
    priors = reference_prior.priors(looks.tolist()) if reference_prior else []
    prefix_classifier = (
        reference_prior.prefix_classifier(looks.tolist()) if reference_prior else None
    )
    described, leaders = prefixes(evidence, looks.tolist(), prefix_classifier)
    wrong = leaders != evidence.labels[:, None]
    usable = ~np.isnan(described[:, :, 0])
    ranking = base.score.ranking(evidence)

    def fit(happened: Array) -> tuple[Array, Array]:
        """A model for each step, and its log-odds."""
        models = np.array(
            [
                fit_log_odds(
                    described[use, t], happened[use, t], prior=priors[t] if priors else None
                )
                for t, use in enumerate(usable.T)
            ]
        )
        return models, np.column_stack([log_odds(described[:, t], models[t]) for t in range(steps)])

    right_models, right = fit(~wrong)
    # Counting the few errors would reward a rule for its luck, so count their chances instead.
    chances = _chances(ranking, right[:, -1], wrong[:, -1])
    expected = np.where(leaders == leaders[:, -1:], chances[:, None], wrong)
    forecast = _Forecast(ranking, expected, certifying, risk, confidence)
    forecast.allow_for(_Forecast(ranking, wrong, certifying, risk, confidence).at_full_length()[0])
    full, threshold = forecast.at_full_length()
    accept_models, accept = fit(np.repeat((ranking >= threshold)[:, None], steps, axis=1))

    models = np.full((2, spec.steps - 1, right_models.shape[1]), np.nan)
    models[:, looks[:-1]] = right_models[:-1], accept_models[:-1]

    @cache
    def cost(rule: _Rule) -> float:
        """Its mean steps; infinite if it loses too much."""
        high, low = EarlyExit(models[0], models[1], False, *rule).thresholds
        step, answered = stop(right[:, :-1], accept[:, :-1], high[looks[:-1]], low[looks[:-1]])
        coverage, last = forecast.best(step, answered)
        loss = full - coverage + forecast.standard_error(step, answered, last, threshold)
        return looks[step].mean() if coverage > 0 and loss <= max_loss else np.inf

    early = EarlyExit(
        models[0], models[1], spec.pooled, *_search(cost, -np.log(risk)), prefix_classifier
    )
    thresholds = Thresholds.plan(base, evidence, _RULES).thresholds
    return StoppingRules(
        base, early, _sequence(early, threshold, thresholds, ranking, right, accept)
    )


def _sequence(
    early: EarlyExit, planned: float, thresholds: Array, ranking: Array, right: Array, accept: Array
) -> Array:
    """A rule for each of the `thresholds`, from the `early` ones that go with the `planned`.

    The threshold that answers moves past as many rows as the last step's does. The one that rejects
    moves so as to cost each rule the same fraction of its answers.
    """
    ordered, scale = np.sort(ranking), np.sort(np.nan_to_num(right[:, -1]))
    odds = scale.take(ordered.searchsorted(np.r_[planned, thresholds]), mode="clip")
    answers_at = early.answer_at + odds[1:] - odds[0]
    high, low = (
        each[early.looks] for each in replace(early, answer_at=0, reject_under=0).thresholds
    )
    lows = np.fmin.accumulate(np.c_[np.full(len(accept), np.inf), accept[:, :-1] - low], axis=1)

    def lowest_odds(answer_at: float, threshold: float) -> Array:
        """Of the rows that would be answered if none were rejected early, in rising order."""
        step, answered = stop(right[:, :-1], accept[:, :-1], high + answer_at, low - np.inf)
        kept = answered | (ranking >= threshold)
        return np.sort(lows[kept, step[kept]])

    usual = lowest_odds(early.answer_at, planned)
    lost = (usual < early.reject_under).sum() / max(len(usual), 1)
    rules = zip(answers_at, thresholds, strict=True)
    return np.column_stack(
        [answers_at, [_threshold_over(lowest_odds(*r), lost) for r in rules], thresholds]
    )


def _threshold_over(rising: Array, fraction: float) -> float:
    """A threshold that has at most this fraction of the values under it."""
    count = min(int(fraction * len(rising) + 1e-9), np.isfinite(rising).sum())
    return float(rising[count - 1]) - 1e-9 if count else -np.inf


def _looks(steps: int) -> Array:
    """The steps at which to decide: in a long trace, ever further apart."""
    if steps <= _MOST_LOOKS:
        return np.arange(steps)
    return np.unique(np.rint(np.geomspace(1, steps, _MOST_LOOKS)).astype(np.int64)) - 1


def _chances(ranking: Array, right: Array, wrong: Array) -> Array:
    """That each row's last label is wrong, from all that is known by then."""
    known = np.column_stack([ranking, right])
    active, chances = np.isfinite(known).all(axis=1), wrong.astype(np.float64)
    chances[active] = expit(log_odds(known[active], fit_log_odds(known[active], wrong[active])))
    return chances


def _search(cost: Callable[[_Rule], float], odds: float) -> _Rule:
    """The best of a coarse grid around the log-odds of the risk, then moved in smaller steps."""
    grid = itertools.product(
        [np.inf, *np.arange(odds + 4, odds - 4, -0.5)],
        [-np.inf, *np.arange(-5.0, 3)],
        *[(0.0, 2.0, 4.0)] * 2,
    )
    best: Any = min(list[Any](grid), key=cost)
    for size in (0.5, 0.25, 0.125):
        moves = np.array(list(itertools.product((0, -size, size), repeat=4))) * (1, 1, 2, 2)
        while (moved := min(map(tuple, (moves + best).tolist()), key=cost)) != best:
            best = moved
    return best


class _Forecast:
    """Predicts the coverage that the certifying rows will allow."""

    def __init__(
        self, ranking: Array, wrong: Array, certifying: int, risk: float, confidence: float
    ) -> None:
        self._order = np.argsort(-ranking, kind="stable")
        self._ranking, self._wrong = ranking[self._order], wrong[self._order]
        self._risk, rows = risk, len(ranking)
        answers = np.maximum(np.arange(rows + 1) * certifying / rows, 1)
        self._allowed = np.nan_to_num(bdtrik(1 - confidence, answers, risk)) * rows / certifying

    def at_full_length(self) -> tuple[float, float]:
        rows, steps = self._wrong.shape
        return self.best(np.full(rows, steps - 1), np.zeros(rows, np.bool_))

    def allow_for(self, coverage: float) -> None:
        """Allow more errors, if a rule of full length needs them for a `coverage`."""
        if count := round(coverage * len(self._wrong)):
            needed = self._wrong[:count, -1].sum() + 1e-9
            self._allowed = self._allowed * max(1, needed / max(self._allowed[count], 1e-9))

    def best(self, step: Array, answered: Array) -> tuple[float, float]:
        """The coverage and last threshold, given where rows stop and which were answered early."""
        step, answered = step[self._order], answered[self._order]
        late = (step == self._wrong.shape[1] - 1) & (self._ranking >= ANSWER_ALL)
        early_errors = self._wrong[answered, step[answered]].sum()
        errors = early_errors + np.r_[0, self._wrong[late, -1].cumsum()]
        answers = answered.sum() + np.arange(len(errors))
        thresholds = np.r_[np.inf, self._ranking[late]]
        whole = np.r_[thresholds[1:] != thresholds[:-1], True]
        passing = np.flatnonzero(whole & (errors <= self._allowed[answers]))
        if not len(passing):
            return 0.0, np.inf
        return answers[passing[-1]] / len(step), thresholds[passing[-1]]

    def standard_error(self, step: Array, answered: Array, last: float, usual: float) -> float:
        """The standard error of a rule's loss of coverage against the `usual` threshold alone.

        An error costs the answers that must be given up to make room for it: the more, the rarer
        errors are at the threshold.
        """
        rows, full = len(step), self._ranking >= usual
        edge = self._wrong[
            max(0, full.sum() - rows // 20 - 1) : full.sum() + rows // 20 + 1, -1
        ].mean()
        price = 1 / max(edge - self._risk, self._risk)
        step, answered = step[self._order], answered[self._order]
        answered = answered | ((step == self._wrong.shape[1] - 1) & (self._ranking >= last))
        before = full * (1 - price * (self._wrong[:, -1] - self._risk))
        after = answered * (1 - price * (self._wrong[np.arange(rows), step] - self._risk))
        return float((before - after).std() / np.sqrt(rows))

"""Simulated logs whose true risk is known exactly, for any policy.

A sample is one of a finite number of traces, each with a known chance that each class is true.
Deciding on all the traces once gives a policy's true coverage and risk.
"""

from dataclasses import dataclass
from unittest import mock

import numpy as np
from scipy.special import bdtr, expit

import lava_reject as lr
from lava_reject.api import calibration
from lava_reject.calibration.rules import Thresholds
from lava_reject.policy.chain import Predictions
from lava_reject.scores import Evidence
from lava_reject.scores.margin import Margin

KINDS = ("continuous", "tied", "non-monotone")
STEPS = 4


@dataclass(frozen=True)
class World:
    potentials: np.ndarray  # (traces, steps, 2)
    chance_of_one: np.ndarray

    @classmethod
    def of(cls, kind, size=20_000):
        random = np.random.default_rng(0)
        ease = random.random(size)
        if kind == "tied":
            ease = (np.floor(ease * 6) + 0.5) / 6
        error = 0.004 + 0.3 * (1 - ease) ** 3
        if kind == "non-monotone":  # The most confident answers are among the worst.
            error = np.where(ease > 0.96, 0.25, error)
        noise = random.normal(0, 0.15, (size, STEPS)) * np.linspace(1, 0, STEPS)
        if kind == "tied":
            noise = np.round(noise * 4) / 4
        lead = (ease[:, None] + noise) * np.arange(1, STEPS + 1) / STEPS
        winner = random.integers(2, size=size)
        potentials = np.stack([lead * (winner == label)[:, None] for label in (0, 1)], axis=2)
        return cls(potentials, np.where(winner == 1, 1 - error, error))

    def draw(self, rows, seed):
        random = np.random.default_rng([1, seed])
        chosen = random.integers(len(self.potentials), size=rows)
        labels = random.random(rows) < self.chance_of_one[chosen]
        return lr.ProbeLog.from_arrays(self.potentials[chosen], labels)

    def truth(self, policy):
        """A policy's true coverage, risk and mean steps. None answers nothing."""
        if policy is None:
            return 0.0, 0.0, STEPS
        made = policy.decide(lr.ProbeLog.from_arrays(self.potentials).read())
        error = np.where(made.label == 1, 1 - self.chance_of_one, self.chance_of_one)[made.accepted]
        return made.accepted.mean(), error.mean() if len(error) else 0.0, made.step.mean() + 1


@dataclass(frozen=True)
class ChainWorld:
    """Two classifiers see each sample's log-odds through noise.

    The second is the better one, but where the first is unsure it is noisier, and no less sure.
    """

    first: np.ndarray  # (traces, 2)
    second: np.ndarray
    chance_of_one: np.ndarray

    @classmethod
    def of(cls, size=20_000):
        random = np.random.default_rng(0)
        odds = random.normal(0, 7, size)
        first = odds + random.normal(0, 4, size)
        second = odds + random.normal(0, 1, size) * np.where(np.abs(first) < 4, 2.5, 0.5)
        return cls(*(np.column_stack([-seen, seen]) for seen in (first, second)), expit(odds))

    def draw(self, rows, seed):
        random = np.random.default_rng([2, seed])
        chosen = random.integers(len(self.first), size=rows)
        labels = random.random(rows) < self.chance_of_one[chosen]
        return [lr.ProbeLog.from_arrays(side[chosen], labels) for side in (self.first, self.second)]

    def trial(self, rows, seed, risk=0.05):
        """True coverage and risk: of the certified chain, and of two policies certified apart."""
        logs, options = self.draw(rows, seed), {"risk": risk, "score": "margin", "seed": seed}
        traces = [lr.ProbeLog.from_arrays(side).read() for side in (self.first, self.second)]
        chain = lr.chain(*logs, **options).policy
        early, late = chain.first.decide(traces[0]), chain.second.decide(traces[1])
        whole = chain.settle(early, Predictions.of(late).take(~early.accepted))
        apart, late = (
            lr.calibrate(log, **options).policy.decide(part)
            for log, part in zip(logs, traces, strict=True)
        )
        passed = np.flatnonzero(~apart.accepted)
        apart.put(passed, late.take(passed))
        errors = (np.abs(made.label - self.chance_of_one)[made.accepted] for made in (whole, apart))
        return [(len(each) / len(self.first), each.mean()) for each in errors]


def contest(log, peers, early_exit, seed, risk=0.05, confidence=0.95):
    """The policy from `calibrate`, then the one from each peer; None where none is certified.

    At full length a peer certifies on every row, though we spend a tenth on planning. No peer can
    plan stopping rules, so with early exit it chooses among ours, on our certifying rows.
    """
    with mock.patch.object(calibration, "certified_rule", wraps=calibration.certified_rule) as spy:
        options = {"score": "margin", "early_exit": early_exit, "seed": seed}
        try:
            ours = lr.calibrate(log, risk=risk, confidence=confidence, **options).policy
        except lr.NotCertifiableError:
            ours = None
    rules, evidence, split = spy.call_args.args[:3]
    rows = evidence.take(split.certifying.rows)
    if not early_exit:
        rows = Evidence(log)
        rules = Thresholds(
            lr.Policy("margin", Margin(), np.inf, log.spec), Margin().curve(rows).thresholds
        )
    chosen = (peer(*rules.counts(rows), risk, confidence) for peer in peers)
    return ours, *(None if rule is None else rules.policy(rule) for rule in chosen)


def sgr(accepted, errors, risk, confidence):
    """Geifman and El-Yaniv's SGR: a binary search, with the error probability split over it."""
    rounds = int(np.ceil(np.log2(len(accepted) + 1)))
    passing, failing = -1, len(accepted)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        if bdtr(errors[middle], accepted[middle], risk) <= (1 - confidence) / rounds:
            passing = middle
        else:
            failing = middle
    return passing if passing >= 0 else None

"""Simulated logs whose true risk is known exactly, for any policy.

A sample is one of a finite number of traces, each with a known chance that each class is true.
Deciding on all the traces once gives a policy's true coverage and risk.
"""

from dataclasses import dataclass
from unittest import mock

import numpy as np
from scipy.special import bdtr, expit

import lava_reject as lr
from lava_reject.calibration import single
from lava_reject.calibration.rules import Thresholds
from lava_reject.monitoring.audit import Audit
from lava_reject.policy.chain import Predictions
from lava_reject.scores import Evidence
from lava_reject.scores.margin import Margin

KINDS = ("continuous", "tied", "non-monotone")
REPEATING = ("common input", "recurring traces", "relabelled copies")
STEPS = 4


@dataclass(frozen=True)
class World:
    """In the `REPEATING` kinds, rows equal each other or the reference's, for different reasons."""

    kind: str
    potentials: np.ndarray  # (traces, steps, 2)
    chance_of_one: np.ndarray
    frequency: np.ndarray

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
        frequency = np.ones(size)
        if kind == "common input":  # A stuck frame, which gets a confident answer that is wrong.
            stuck = np.abs(ease - 0.7).argmin()
            frequency[stuck], error[stuck] = 0.02 * size, 0.9
        if kind == "recurring traces":  # A trace settles its label, and a few traces are frequent.
            frequency, error = 1 / (30 + np.arange(size)), 1.0 * (random.random(size) < error)
        chance_of_one = np.where(winner == 1, 1 - error, error)
        return cls(kind, potentials, chance_of_one, frequency / frequency.sum())

    def draw(self, rows, seed, part=1):
        """`part` tells a calibration log from its reference and from a later stream."""
        random, copies = np.random.default_rng([part, seed]), 1 + 4 * ("copies" in self.kind)
        chosen = random.choice(len(self.potentials), rows // copies, p=self.frequency)
        labels = random.random(len(chosen)) < self.chance_of_one[chosen]
        chosen, labels = chosen.repeat(copies), labels.repeat(copies)
        labels[random.integers(len(labels))] ^= copies > 1
        arrays = {"potentials": self.potentials[chosen], "labels": labels}
        if self.kind == "common input":  # As `record` would know it; other inputs never recur.
            stuck = self.frequency[chosen] > 0.01
            arrays["input_ids"] = np.where(stuck, 0, random.integers(1, 2**62, len(chosen)))
        return lr.ProbeLog(arrays, {})

    def truth(self, policy):
        """A policy's true coverage, risk and mean steps. None answers nothing."""
        if policy is None:
            return 0.0, 0.0, STEPS
        made = policy.decide(self.potentials)
        answered, error = self.frequency * made.accepted, np.abs(made.label - self.chance_of_one)
        risk = answered @ error / max(answered.sum(), 1e-300)
        return answered.sum(), risk, self.frequency @ made.step + 1

    def trial(self, rows, seed, early_exit, risk=0.05):
        """The true coverage and risk of a policy; and whether a stream as long as its log raises a
        false alarm, or refutes a certificate that is true.
        """
        reference = self.draw(500, seed, part=2) if self.kind == "common input" else None
        options = {"score": "margin", "early_exit": early_exit, "reference": reference}
        try:
            policy = lr.calibrate(self.draw(rows, seed), risk=risk, seed=seed, **options).policy
        except lr.NotCertifiableError:
            return 0.0, 0.0, False, False
        coverage, true_risk, _ = self.truth(policy)
        later = lr.evaluate(self.draw(rows, seed, part=3), policy)
        return coverage, true_risk, later.drift.alarm, later.audit.refuted and true_risk <= risk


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
    with mock.patch.object(single, "certified_rule", wraps=single.certified_rule) as spy:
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


def answers_to_refute(bound, risk, streams, length=10_000):
    """For each stream of answers at this `risk`, how many the audit needs; infinite if more."""
    random, needed, numbers = np.random.default_rng(0), [], 1 + np.arange(length)
    for _ in range(streams):
        audit, wrong = Audit(bound), random.random(length) < risk
        for part in np.split(np.arange(length), [200, 2000]):
            if not audit.result.refuted:
                audit.observe(numbers[part], wrong[part], np.zeros(len(part), bool))
        needed.append(audit.result.at or np.inf)
    return np.array(needed)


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

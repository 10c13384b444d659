"""A chain of command: what the first policy rejects goes to a second classifier."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.logs.identity import Identity
from lava_reject.policy.decision import Decisions, Reason
from lava_reject.policy.policy import Policy
from lava_reject.risk.certificate import Certificate
from lava_reject.scores.logistic import log_odds
from lava_reject.storage import archive
from lava_reject.storage.files import PathLike
from lava_reject.storage.schemas import stored


class Predictions(NamedTuple):
    """What a classifier says of some samples. One that was `silent` cannot answer."""

    label: Array
    confidence: Array
    step: Array
    silent: Array

    @classmethod
    def of(cls, decisions: Decisions) -> "Predictions":
        silent = decisions.reason == Reason.SILENT.value
        return cls(decisions.label, decisions.confidence, decisions.step, silent)

    @classmethod
    def join(cls, batches: Iterable[Decisions]) -> "Predictions":
        return cls.of(Decisions.join([Decisions.empty(0), *batches]))

    def take(self, rows: Array) -> "Predictions":
        return Predictions(*(column[rows] for column in self))


def weighed(first: Predictions, second: Predictions) -> Array:
    """What the second stage's log-odds read: both confidences, and whether the two agree."""
    agree, earlier = first.label == second.label, np.where(first.silent, 0, first.confidence)
    return np.column_stack([second.confidence, agree, earlier * agree, earlier * ~agree])


@stored("Chain")
@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """Two classifiers with one certificate. `chain` makes one, and `Chain.load` reads one.

    Attributes:
        first: The policy that sees every sample.
        second: The fallback's score, for what the first rejects. None if the fallback is a Python
            function, which no file can hold.
        weights, threshold: The fallback answers where its label's log-odds reach the threshold.
        certificate: For the chain as a whole, since the fallback sees only hard samples.
        seen: Hashes of the rows that made it.

    Example:
        chain = lr.Chain.load("both.policy")
        result = lr.evaluate("small.h5", chain, fallback="large.h5")
    """

    first: Policy
    second: Policy | None
    weights: Array
    threshold: float
    certificate: Certificate | None = None
    seen: tuple[Identity, ...] = ()

    def __post_init__(self) -> None:
        if self.weights.ndim != 1:
            raise ValueError("its weights are no vector")

    def __repr__(self) -> str:
        return f"Chain({first_of(self)}, then {self.second.name if self.second else 'a function'})"

    def confidence(self, first: Predictions, second: Predictions) -> Array:
        return log_odds(weighed(first, second), self.weights)

    def settle(self, first: Decisions, second: Predictions) -> Decisions:
        """The chain's decisions, given `second` predictions on the samples that `first` rejects."""
        passed = np.flatnonzero(~first.accepted)
        confidence = self.confidence(Predictions.of(first).take(passed), second)
        reason = np.where(confidence >= self.threshold, Reason.CONFIDENT, Reason.UNSURE)
        reason[second.silent] = Reason.SILENT
        settled = first.take(np.arange(len(first)))
        settled.put(passed, Decisions(second.label, confidence, second.step, reason))
        return settled

    def at(self, first_threshold: float, threshold: float) -> "Chain":
        return replace(
            self, first=replace(self.first, threshold=first_threshold), threshold=threshold
        )

    def try_out(self) -> None:
        """Raise if the file that it came from is damaged."""
        for stage in filter(None, (self.first, self.second)):
            stage.try_out()
        nothing = Predictions.of(Decisions.empty(1))
        if np.isnan(self.confidence(nothing, nothing) - float(self.threshold)).any():
            raise ValueError("its second stage has no threshold")

    @classmethod
    def load(cls, path: PathLike) -> "Chain":
        """Read the file that `save` or `chain` wrote."""
        return archive.load(path, {"chain": Chain}, Chain.try_out)

    def save(self, path: PathLike) -> None:
        """Write the chain to one file, atomically."""
        archive.save(path, "chain", self)


def first_of(policy: Policy | Chain) -> Policy:
    """A chain's first stage, with what the chain as a whole has seen and promises."""
    if isinstance(policy, Policy):
        return policy
    return replace(policy.first, seen=policy.seen, certificate=policy.certificate)


def load_policy(source: Policy | Chain | PathLike) -> Policy | Chain:
    """Read what `calibrate` or `chain` wrote."""
    if isinstance(source, Policy | Chain):
        return source
    return archive.load(source, {"policy": Policy, "chain": Chain}, lambda made: made.try_out())

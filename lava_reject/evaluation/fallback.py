"""A chain's second stage: asking it, and what that costs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, class_labels, numbers
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, Predictions
from lava_reject.runtime.parallel import spans

# It takes a batch of inputs, and returns labels, or labels and confidences.
Classifier = Callable[[Array], Any]
_BATCH = 256


@dataclass(frozen=True)
class ChainCost:
    """`passed_on` is the share of samples that reached the fallback. Means are over all samples.

    Operations are estimated from each network's mean in calibration. A function's are not known.
    """

    passed_on: float
    first_steps: float
    fallback_steps: float | None
    operations: float | None
    operations_of_fallback_alone: float | None

    @classmethod
    def of(cls, chain: Chain, passed_on: float) -> "ChainCost":
        first, second = (_operations(stage) for stage in (chain.first, chain.second))
        return cls(
            passed_on=passed_on,
            first_steps=_steps(chain.first),
            fallback_steps=None if chain.second is None else passed_on * _steps(chain.second),
            operations=None if first is None or second is None else first + passed_on * second,
            operations_of_fallback_alone=second,
        )


def _steps(policy: Policy) -> float:
    return float(policy.spec.steps * (1 + policy.copies))


def _operations(policy: Policy | None) -> float | None:
    if policy is None or policy.operations is None:
        return None
    return float(policy.operations.sum() * (1 + policy.copies))


def check_fallback(policy: Policy | Chain, fallback: object, network: str) -> None:
    """A chain needs the kind of fallback that it was certified with, and a plain policy none."""
    if isinstance(policy, Policy):
        if fallback is not None:
            raise InputError("A fallback needs a policy that chain certified; this one is plain.")
    elif fallback is None or callable(fallback) != (policy.second is None):
        wanted = "the Python function that it was made with" if policy.second is None else network
        raise InputError(f"The policy is a chain, so it needs a fallback: {wanted}.")


def check_same_samples(log: ProbeLog, other: ProbeLog) -> None:
    """Each network may take its inputs in a form of its own, and then equal labels must do."""
    same = len(log) == len(other) and log.spec.classes == other.spec.classes
    labelled = log.labels is not None and other.labels is not None
    if same and labelled:
        same = np.array_equal(np.asarray(log.labels), np.asarray(other.labels))
    if same and log.input_ids is not None and other.input_ids is not None:
        one_form = np.isin(log.input_ids, other.input_ids).mean() > 0.5
        if one_form or not labelled:
            same = np.array_equal(log.input_ids, other.input_ids)
        elif (np.diff(np.asarray(log.labels)) != 0).sum() < log.spec.classes:
            warnings.warn(
                f"{log} and {other} have different inputs and are sorted by class, so nothing "
                "shows that their rows are the same samples. A chain needs that.",
                stacklevel=2,
            )
    if not same:
        raise InputError(f"{log} and {other} must hold the same samples and classes, in one order.")


def ask(function: Classifier, inputs: Array, rows: Array, classes: int) -> Predictions:
    """A function's opinions on some rows, a batch at a time."""
    labels, confidence = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    for span in spans(len(rows), _BATCH):
        answer = function(np.asarray(inputs[rows[span]]))
        try:
            if isinstance(answer, tuple):
                answer, sure = answer
                confidence[span] = numbers("confidences", sure).reshape(len(rows[span]))
            labels[span] = class_labels(answer, len(rows[span]), classes)
        except ValueError as error:
            raise InputError(
                f"The fallback must return labels, or (labels, confidences): {error}"
            ) from None
    return Predictions(labels, confidence, np.zeros_like(labels), np.zeros(len(rows), np.bool_))

"""A chain's second stage: asking it, pairing its rows with the first's, and what it costs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lava_reject.arguments.arrays import Array, class_labels, numbers
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.evaluation.inputs import hashes_of, inputs_of
from lava_reject.logs import ProbeLog
from lava_reject.logs.order import look_shuffled
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, Predictions
from lava_reject.runtime.parallel import in_threads, spans

# It takes a batch of inputs, and returns labels, or labels and confidences.
Classifier = Callable[[Array], Any]
_BATCH = 256


@dataclass(frozen=True)
class ChainCost:
    """`passed_on` is the fraction of samples that reached the fallback. Means are over all samples.

    Operations are estimated from each network's mean in calibration. A function's are not known.
    Unless `pairing_checked`, nothing showed that the two stages' rows are the same samples.
    """

    passed_on: float
    first_steps: float
    fallback_steps: float | None
    operations: float | None
    operations_of_fallback_alone: float | None
    pairing_checked: bool

    @classmethod
    def of(cls, chain: Chain, passed_on: float, paired: bool) -> "ChainCost":
        first, second = (_operations(stage) for stage in (chain.first, chain.second))
        return cls(
            passed_on=passed_on,
            first_steps=_steps(chain.first),
            fallback_steps=None if chain.second is None else passed_on * _steps(chain.second),
            operations=None if first is None or second is None else first + passed_on * second,
            operations_of_fallback_alone=second,
            pairing_checked=paired,
        )


def _steps(policy: Policy) -> float:
    return float(policy.spec.steps * (1 + policy.copies))


def _operations(policy: Policy | None) -> float | None:
    if policy is None or policy.operations is None:
        return None
    return float(policy.operations.sum() * (1 + policy.copies))


@dataclass(frozen=True, eq=False)
class Fallback:
    """A second stage at work. It can `predict` rows, and knows which it was `trained_on`."""

    predict: Callable[[Array], Predictions]
    trained_on: Array | bool = False
    paired: bool = True

    @classmethod
    def of_function(cls, function: Classifier, inputs: Array, classes: int) -> "Fallback":
        return cls(lambda rows: _ask(function, inputs, rows, classes))

    @classmethod
    def beside(cls, log: ProbeLog, function: Classifier, data: Data | None) -> "Fallback":
        """A function on the `data` that `log` was recorded on."""
        inputs = inputs_of(data, log)
        ends = np.unique(np.linspace(0, len(log) - 1, 8).astype(int))
        ids = () if log.input_ids is None else log.input_ids[ends]
        paired = len(ids) > 0 and all(
            wanted in hashes_of(inputs[row : row + 1], log.spec)
            for row, wanted in zip(ends, ids, strict=True)
        )
        paired = _warn_unless(paired or _labels_show_order(log), log, "the data")
        return cls(lambda rows: _ask(function, inputs, rows, log.spec.classes), False, paired)

    @classmethod
    def of_log(cls, log: ProbeLog, other: ProbeLog, stage: Policy) -> "Fallback":
        """The second network's log of the samples in `log`."""
        paired = check_pairing(log, other)
        stage.check(other.spec)

        def predict(rows: Array) -> Predictions:
            chunks = other.chunks(rows, features=stage.uses_features)
            return Predictions.join(in_threads(stage.decide, chunks))

        return cls(predict, other.trained_on, paired)


def check_fallback(policy: Policy | Chain, fallback: object, network: str) -> None:
    """A chain needs the kind of fallback that it was certified with, and a plain policy none."""
    if isinstance(policy, Policy):
        if fallback is not None:
            raise InputError("A fallback needs a policy that chain certified; this one is plain.")
    elif fallback is None or callable(fallback) != (policy.second is None):
        wanted = "the Python function that it was made with" if policy.second is None else network
        raise InputError(f"The policy is a chain, so it needs a fallback: {wanted}.")


def check_pairing(log: ProbeLog, other: ProbeLog) -> bool:
    """Refuse logs of different samples, and return whether anything shows that these are the same.

    Each network may take its inputs in a form of its own, so unequal hashes alone prove nothing.
    """
    same, shown = len(log) == len(other) and log.spec.classes == other.spec.classes, False
    names = [[name.casefold() for name in one.spec.class_names or ()] for one in (log, other)]
    same &= names[0] == names[1] or not all(names)
    labelled = log.labels is not None and other.labels is not None
    if same and labelled:
        same = np.array_equal(np.asarray(log.labels), np.asarray(other.labels))
        shown = _labels_show_order(log)
    for ours, theirs in ((log.input_ids, other.input_ids), (log.file_names, other.file_names)):
        if same and ours is not None and theirs is not None:
            equal = np.array_equal(ours, theirs)
            same = equal or len(set(ours.tolist()) - set(theirs.tolist())) > len(set(ours)) / 2
            shown |= equal
    if not same:
        raise InputError(f"{log} and {other} must hold the same samples and classes, in one order.")
    return _warn_unless(shown, log, str(other))


def _labels_show_order(log: ProbeLog) -> bool:
    return log.labels is not None and look_shuffled(log.labels, log.spec.classes)


def _warn_unless(shown: bool, log: ProbeLog, other: str) -> bool:
    if not shown:
        warnings.warn(
            f"Nothing shows that the rows of {log} and {other} are the same samples: they share no "
            "input hashes, and no shuffled labels. A chain's figures hold only if the rows are "
            "aligned, and that cannot be checked.",
            stacklevel=1,
        )
    return shown


def _ask(function: Classifier, inputs: Array, rows: Array, classes: int) -> Predictions:
    """A function's predictions on some rows, a batch at a time."""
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

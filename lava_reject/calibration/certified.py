"""Tests planned rules on the certifying rows, and explains a failure."""

import math

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.rules import Rules
from lava_reject.calibration.split import Split
from lava_reject.errors import NotCertifiableError
from lava_reject.risk import certificate
from lava_reject.risk.certificate import Certificate
from lava_reject.scores import Evidence

Counts = tuple[Array, Array]  # Each rule's answers and errors.
_ROOM = 10  # A suggested risk passes at so many times less chance of error than was asked for.


def check_enough(split: Split, risk: float, confidence: float, fraction: float) -> None:
    """Refuse rows that cannot be split at all. A `fraction` of them go to fitting."""
    if not (len(split.fitting) and len(split.certifying)):
        needed = certificate.fewest_answers(risk, 1 - confidence) / (1 - fraction)
        why = f"it would take about {needed:,.0f} {split.unit}.{_handicaps(split)}"
        raise NotCertifiableError(f"{_refusal(risk, confidence)}: {why}")


def certified_rule(
    rules: Rules, evidence: Evidence, split: Split, risk: float, confidence: float
) -> tuple[int, Certificate]:
    """The passing rule that answers most. `evidence` is the whole log's."""
    rows = len(split.certifying)
    answers, mistakes = rules.counts(evidence.take(split.fitting.rows))
    expected = answers * rows / len(split.fitting), mistakes * rows / len(split.fitting)
    accepted, errors = found = _certifying_counts(rules, evidence, split)
    rule = _passing(expected, found, risk, confidence)
    if rule is None:
        why = _explain(found, split, risk, confidence)
        if (errors < accepted).any():
            why += _suggestion(expected, found, risk, confidence, rules.planned_for_one_risk)
        message = f"{_refusal(risk, confidence)}: {why}{_handicaps(split)}"
        raise NotCertifiableError(message, rules.name)
    return rule, Certificate(risk, confidence, rows, int(accepted[rule]), int(errors[rule]))


def _passing(expected: Counts, found: Counts, risk: float, confidence: float) -> int | None:
    return certificate.certify(*found, certificate.plan_levels(*expected, risk, confidence), risk)


def _certifying_counts(rules: Rules, evidence: Evidence, split: Split) -> Counts:
    """Each rule's answers and errors on the certifying rows.

    A row that was left out may be a copy, which is no new evidence, or a common input, which weighs
    more. To be safe in both cases, it counts only where it is answered wrongly.
    """
    accepted, errors = rules.counts(evidence.take(split.certifying.rows))
    if not len(split.left_out):
        return accepted, errors
    wrong = rules.counts(evidence.take(split.left_out))[1]
    again = -(-wrong * len(split.certifying) // len(split.usable))
    return accepted + again, errors + again


def _explain(found: Counts, split: Split, risk: float, confidence: float) -> str:
    accepted, errors = found
    if not accepted.any():
        return "every certifying row is silent. Check the network's input."
    if (errors == accepted).all():
        return "every certifying row is wrong. Check that the labels match the network's classes."
    growth = certificate.growth_needed(accepted, errors, risk, confidence)
    if growth is None:
        return (
            "even the most confident answers are wrong too often, so more rows would not help; "
            "a better score or network, or a reference, might."
        )
    units = split.usable.units
    return (
        f"{units:,} {split.unit} are too few. At this error rate it would take about "
        f"{_round_up(growth * units):,.0f} {split.unit}."
    )


def _suggestion(
    expected: Counts, found: Counts, risk: float, confidence: float, replanned: bool
) -> str:
    """The lowest round risk that passes with room to spare, since these very rows chose it."""
    strict = 1 - (1 - confidence) / _ROOM
    while (risk := _round_up(1.02 * risk)) < 1:
        if all(_passing(expected, found, risk, sure) is not None for sure in (strict, confidence)):
            sureness = (
                "That is likely but not sure, since the rules are planned anew for each risk."
                if replanned
                else "That is sure with the same log and options."
            )
            return f" These could certify a risk of {100 * risk:.3g}%. {sureness}"
    return ""


def _handicaps(split: Split) -> str:
    """What about the log itself weakens the test."""
    notes = ""
    if split.repeats:
        notes += f" {split.repeats:,} rows repeat others, and count only where they are wrong."
    if known := len(split.left_out) - split.repeats:
        notes += (
            f" {known:,} rows were seen before, as in training or in the reference, and count only "
            "where they are wrong. If they were mixed in, and are no common inputs, leave them out."
        )
    if len(split.certifying) < split.checking.units / 2:
        notes += (
            f" Only {len(split.certifying):,} groups could certify, because most are far smaller "
            f"than the largest, of {split.usable.largest:,} rows. Groups of one size would help."
        )
    return notes


def _refusal(risk: float, confidence: float) -> str:
    return f"A risk of {100 * risk:g}% cannot be certified at {100 * confidence:g}% confidence"


def _round_up(value: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")

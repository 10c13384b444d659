"""Tests planned rules on the certifying rows, and explains a failure."""

import math

from lava_reject.arguments.arrays import Array
from lava_reject.calibration.rules import Rules
from lava_reject.calibration.split import Split
from lava_reject.errors import NotCertifiableError
from lava_reject.risk import certificate
from lava_reject.risk.certificate import Certificate
from lava_reject.scores import Evidence


def check_enough(split: Split, risk: float, confidence: float, share: float) -> None:
    """Refuse rows that cannot be split at all. `share` of them go to fitting."""
    if not (len(split.fitting) and len(split.certifying)):
        needed = certificate.fewest_answers(risk, 1 - confidence) / (1 - share)
        why = f"it would take about {needed:,.0f} {split.unit}.{_handicaps(split)}"
        raise NotCertifiableError(f"{_refusal(risk, confidence)}: {why}")


def certified_rule(
    rules: Rules, evidence: Evidence, split: Split, risk: float, confidence: float
) -> tuple[int, Certificate]:
    """The passing rule that answers most. `evidence` is the whole log's."""
    rows = len(split.certifying)
    answers, mistakes = rules.counts(evidence.take(split.fitting.rows))
    scale = rows / len(split.fitting)
    levels = certificate.plan_levels(answers * scale, mistakes * scale, risk, confidence)
    accepted, errors = _certifying_counts(rules, evidence, split)
    rule = certificate.certify(accepted, errors, levels, risk)
    if rule is None:
        why = _explain(accepted, errors, split, risk, confidence)
        raise NotCertifiableError(f"{_refusal(risk, confidence)}: {why}", rules.name)
    return rule, Certificate(risk, confidence, rows, int(accepted[rule]), int(errors[rule]))


def _certifying_counts(rules: Rules, evidence: Evidence, split: Split) -> tuple[Array, Array]:
    """Each rule's answers and errors on the certifying rows.

    A repeated sample may be a copy, which is no new evidence, or a common input, which weighs more.
    To be safe in both cases, repeats count only where they are answered wrongly.
    """
    accepted, errors = rules.counts(evidence.take(split.certifying.rows))
    if not len(split.repeats):
        return accepted, errors
    again = -(
        -rules.counts(evidence.take(split.repeats))[1] * len(split.certifying) // len(split.usable)
    )
    return accepted + again, errors + again


def _explain(accepted: Array, errors: Array, split: Split, risk: float, confidence: float) -> str:
    lowest = certificate.lowest_risk(accepted, errors, confidence)
    if not accepted.any():
        return "every certifying row is silent. Check the network's input."
    if lowest == 1:
        return "every certifying row is wrong. Check that the labels match the network's classes."
    growth, units = (
        certificate.growth_needed(accepted, errors, risk, confidence),
        split.usable.units,
    )
    if growth is None:
        why = "even the most confident answers are wrong too often, so more rows would not help; "
        why += "a better score or network, or a reference, might."
    else:
        why = f"{units:,} {split.unit} are too few. At this error rate it would take about "
        why += f"{_round_up(growth * units):,.0f} {split.unit}."
    why += f" These could certify a risk of about {100 * min(_round_up(lowest), 1):.3g}%."
    return why + _handicaps(split)


def _handicaps(split: Split) -> str:
    """What about the log itself weakens the test."""
    notes = ""
    if len(split.repeats):
        notes += f" {len(split.repeats):,} rows repeat others, and count only where they are wrong."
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
    return math.ceil(value / unit) * unit

"""Tests planned rules on the certifying rows, and explains a failure."""

import math
from dataclasses import replace

from lava_reject.calibration.rules import Rules
from lava_reject.errors import NotCertifiableError
from lava_reject.policy import Policy
from lava_reject.risk import certificate
from lava_reject.risk.certificate import Certificate
from lava_reject.scores import Evidence


def certified_policy(
    rules: Rules,
    planning: Evidence,
    certifying: Evidence,
    risk: float,
    confidence: float,
    size: tuple[int, str],
) -> Policy:
    """The passing rule that answers most. `size` is the whole log's, in rows or in groups."""
    answers, mistakes = (n * len(certifying) / len(planning) for n in rules.counts(planning))
    levels = certificate.plan_levels(answers, mistakes, risk, confidence)
    accepted, errors = rules.counts(certifying)
    rule = certificate.certify(accepted, errors, levels, risk)
    if rule is not None:
        proof = Certificate(
            risk, confidence, len(certifying), int(accepted[rule]), int(errors[rule])
        )
        return replace(rules.policy(rule), certificate=proof)

    lowest = certificate.lowest_risk(accepted, errors, confidence)
    growth = certificate.growth_needed(accepted, errors, risk, confidence)
    if not accepted.any():
        why = "every certifying row is silent. Check the network's input."
    elif lowest == 1:
        why = "every certifying row is wrong. Check that the labels match the network's classes."
    else:
        units, unit = size
        if growth is None:
            why = "even the most confident answers are wrong too often, so more rows would not "
            why += "help; a better score or network, or a reference, might."
        else:
            why = f"{units:,} {unit} are too few. At this error rate it would take about "
            why += f"{_round_up(growth * units):,.0f} {unit}."
        why += f" These could certify a risk of about {100 * min(_round_up(lowest), 1):.3g}%."
    raise NotCertifiableError(f"{refusal(risk, confidence)}: {why}", rules.policy(0).name)


def refusal(risk: float, confidence: float) -> str:
    return f"A risk of {100 * risk:g}% cannot be certified at {100 * confidence:g}% confidence"


def _round_up(value: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / unit) * unit

"""What the drift watch and the audit have shown of a certificate."""

from typing import Literal

from scipy.special import bdtrc

from lava_reject.monitoring.audit import AuditResult
from lava_reject.risk.certificate import fewest_answers

Status = Literal["refuted", "drifted", "unchecked", "consistent"]
FEWEST_WATCHED = 100  # The watch takes up to about as many to see a change that doubles the risk.


def fewest_audited(risk: float) -> int:
    """How many labelled answers it takes to say anything for a bound on the `risk`."""
    return max(FEWEST_WATCHED, fewest_answers(risk, 0.05))


def status_of(risk: float, audit: AuditResult, drifted: bool, watched: int, audited: int) -> Status:
    """`watched` samples and `audited` answers count only if they are new to the policy."""
    if audit.refuted or drifted:
        return "refuted" if audit.refuted else "drifted"
    checked = watched >= FEWEST_WATCHED or audited >= fewest_audited(risk)
    return "consistent" if checked and not looks_high(risk, audit) else "unchecked"


def looks_high(risk: float, audit: AuditResult) -> bool:
    """Whether so many errors would be rare within the bound, though too few to refute it."""
    return bool(audit.errors and bdtrc(audit.errors - 1, audit.answers, risk) < 0.01)

"""A certificate's status in words, for the terminal and the report."""

from lava_reject.evaluation.results import DriftReport, Evaluation
from lava_reject.monitoring.status import FEWEST_WATCHED, fewest_audited, looks_high
from lava_reject.monitoring.watch import Drift

_BLIND_SPOT = (
    "The watch cannot see labels that change, or a small fraction of foreign inputs: 2% of those "
    "can double the risk with no alarm. Only labels show that."
)
UNPAIRED = (
    "Nothing shows that the two stages' rows are the same samples in the same order. That cannot "
    "be checked, and a chain's figures hold only if they are."
)
_SPOT_CHECK = "label a random choice of the samples, and pass them to evaluate --labels"
_REMEDY = "Record and label samples of the present data, and calibrate on those."


def alarm_text(drift: Drift | DriftReport, in_order: bool = True) -> str:
    if in_order:
        return f"DRIFT: an alarm at sample {drift.at:,}, on {drift.sign}."
    return (
        f"DRIFT: an alarm on {drift.sign}, for the samples as a whole: they have no order in time."
    )


def verdict(result: Evaluation) -> list[str]:
    """What was found, what was checked, and what to do next. The first sentence is the finding."""
    drift, audit, status = result.drift, result.audit, result.certificate_status
    alarms = [alarm_text(drift, result.in_order)] if drift and drift.alarm else []
    later = "later decisions" if result.in_order else "decisions"
    marked = (
        f"The decisions file marks the {later} in its column alarm, and --reject-after-alarm "
        "rejects them all."
    )
    if audit is None or result.risk_bound is None:
        return [*alarms, f"{_REMEDY} {marked}"] if alarms else []
    bound = f"the certified {100 * result.risk_bound:g}%"
    checked = (
        f"{result.watched_samples:,} of {result.samples:,} samples were watched for drift, and "
        f"{audit.answers:,} labelled answers were audited"
        + f", with {audit.errors:,} wrong" * (audit.answers > 0)
        + "."
    )
    if status == "refuted":
        at = f" at sample {audit.at:,}" * result.in_order
        finding = f"Certificate: refuted{at}. The labels show more risk than {bound}."
        return [
            finding,
            *alarms,
            checked,
            f"Check the labels. If they are right: {_REMEDY} {marked}",
        ]
    if status == "drifted":
        finding = f"Certificate: drifted. {alarms[0]} The certificate no longer applies."
        return [finding, checked, f"To see if the risk rose, {_SPOT_CHECK}. {_REMEDY} {marked}"]
    enough = fewest_audited(result.risk_bound)
    if status == "unchecked" and looks_high(result.risk_bound, audit):
        finding = f"Certificate: unchecked. The errors look too many for {bound}."
        return [finding, checked, "They are too few to refute it, so label more samples."]
    if status == "unchecked":
        needed = (
            f"It takes {FEWEST_WATCHED} watched samples or {enough:,} labelled answers that are "
            "new to the policy and the network. Only one sample of each new group is watched."
        )
        return ["Certificate: unchecked. Too few samples to tell.", checked, needed]
    blind = [f"{_BLIND_SPOT} So {_SPOT_CHECK}."] if audit.answers < enough else []
    return [f"Certificate: consistent. No test has found against {bound}.", checked, *blind]


def drift_verdict(found: DriftReport) -> list[str]:
    """The same, for the drift watch alone."""
    count = f"{found.watched_samples:,} of {found.samples:,} samples"
    lines = [f"No drift in the {count} that were watched."]
    if found.alarm:
        lines = [alarm_text(found, found.in_order), _REMEDY]
    elif not found.checked:
        lines = [f"Unchecked: only {count} were watched, which is too few to tell."]
    if found.watched_samples < found.samples:
        lines.append(
            "Not watched: copies, samples and groups that the policy or the network has seen, and "
            "all but the first of each new group."
        )
    lines.append(
        f"Watched: {', '.join(found.watched)}. Without a change, an alarm has a chance of at most "
        f"{100 * found.false_alarms:g}%."
    )
    return lines if found.alarm else [*lines, _BLIND_SPOT]

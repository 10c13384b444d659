"""The HTML report on a comparison, an evaluation, or both."""

from pathlib import Path

import numpy as np

from lava_reject.data import Data
from lava_reject.evaluation.cross_validation import Comparison
from lava_reject.evaluation.inputs import inputs_of
from lava_reject.evaluation.results import DriftReport, Evaluation
from lava_reject.evaluation.tables import Table, share
from lava_reject.evaluation.verdict import UNPAIRED, verdict
from lava_reject.logs import ProbeLog
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of
from lava_reject.report import sections
from lava_reject.report.page import Page, Section
from lava_reject.risk.outcome import by_class
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.registry import score_class
from lava_reject.storage.files import PathLike

_BASELINES = ("margin", "softmax")


def report_comparison(
    path: PathLike, log: ProbeLog, comparison: Comparison, data: Data | None = None
) -> None:
    scores, labels = comparison.scores, log.require_labels("a report")
    best = min(scores, key=lambda name: scores[name].aurc)
    answer = f"Of these scores, {best} ranks the network's mistakes best"
    if best != "softmax" and "softmax" in scores and scores[best].aurc:
        answer += f": {scores['softmax'].aurc / scores[best].aurc:.1f} times better than softmax"
    folds = [fold.held_out for fold in scores[best].folds]
    coverage = float(np.mean([curve.coverage_at(0.01) for curve in folds]))
    details = [
        f"With it, about {coverage:.0%} of the samples can be answered with 1% of the answers "
        "wrong. That is measured, and not promised: lava-reject calibrate gives a certificate."
    ]
    facts = [
        (f"{comparison.samples:,}", "samples"),
        (share(comparison.error), "wrong, with none rejected"),
        (share(coverage), "answered at 1% risk"),
    ]
    shown = dict.fromkeys(name for name in (best, *_BASELINES) if name in scores)
    curves = {name: [fold.held_out for fold in scores[name].folds] for name in shown}
    made, compared = comparison.decisions(best, len(log))
    wrong = (made.label != labels)[compared]
    parts = [
        sections.curves(
            curves, "folds that did not fit the score" if len(folds) > 1 else "all rows", None, None
        ),
        sections.score_table(comparison.table()),
        sections.filters({name: result.folds[0].score for name, result in scores.items()}),
        sections.classes(
            log, by_class(labels[compared], made.accepted[compared], wrong), "With none rejected."
        ),
        sections.mistakes(log, made, compared, None if data is None else inputs_of(data, log)),
    ]
    _write(path, log, answer + ".", details, facts, parts)


def report_evaluation(
    path: PathLike,
    log: ProbeLog,
    policy: Policy | Chain,
    result: Evaluation,
    data: Data | None = None,
    comparison: Comparison | None = None,
    labelled: bool = True,
) -> None:
    """With a `comparison`, its scores are shown too. `labelled` trusts the log's labels."""
    labelled = labelled and log.labels is not None
    first, drift, proof = first_of(policy), result.drift, policy.certificate
    answer = f"The policy answers {result.coverage:.1%} of {result.samples:,} samples"
    facts = [(share(result.coverage), "answered")]
    details = ["It comes with no promise on risk."]
    if result.risk is not None and result.overall_risk is not None:
        answer += f", and {max(result.risk, result.overall_risk):.2%} of its answers are wrong"
    if result.risk is None:
        details.append(
            "The risk is not measured here: that takes labelled samples that are new to it."
        )
    else:
        facts.append((share(result.risk), f"wrong, on {result.held_out:,} new samples"))
    if result.overall_risk is not None and result.overall_risk != result.risk:
        facts.append((share(result.overall_risk), "wrong, of all labelled answers"))
    findings, warning = verdict(result), None
    if findings and result.certificate_status != "consistent":
        warning, findings = findings[0], findings[1:]
    details += findings
    if proof is not None:
        details[0] = (
            f"With {100 * proof.confidence:g}% confidence, at most {100 * proof.risk:g}% of its "
            "answers are wrong on data like that of its calibration."
        )
        facts.append((f"{100 * proof.risk:g}%", f"certified risk: {result.certificate_status}"))
    facts.append((f"{result.mean_steps:.1f}", f"steps a sample; the network has {result.steps:,}"))
    if result.chain is not None:
        facts.append((share(result.chain.passed_on), "passed to the fallback"))
        details += [UNPAIRED] * (not result.chain.pairing_checked)
    parts: list[Section | None] = []
    judged = result.fresh if result.held_out else np.ones(len(log), np.bool_)
    scores = {first.name: first.score}
    if labelled:
        evidence = Evidence(log).take(np.flatnonzero(judged))
        others = {
            n: score_class(n, log.spec).fit(evidence, Settings())
            for n in _BASELINES
            if n not in scores
        }
        curves = {name: [score.curve(evidence)] for name, score in (scores | others).items()}
        rows = (
            f"the {len(evidence):,} samples that are new to the policy"
            if result.held_out
            else "samples that the policy has seen, which flatters it"
        )
        if result.chain is not None:
            rows += ", for the first stage alone, while the point is the whole chain's"
        coverage = float(result.decisions.accepted[judged].mean())
        point = None if result.risk is None else (coverage, result.risk)
        parts.append(sections.curves(curves, rows, point, result.risk_bound))
        areas = [
            (n, *(f"{1000 * a:.3f}" for a in (c.aurc, c.augrc, c.rc_area)))
            for n, (c,) in curves.items()
        ]
        table = Table("Scores", ("Score", "AURC", "AUGRC", "RC area"), areas)
        parts.append(sections.score_table(comparison.table() if comparison else table))
    if comparison is not None:
        scores |= {name: one.folds[0].score for name, one in comparison.scores.items()}
    parts += [
        sections.filters(scores),
        sections.classes(
            log, result.classes, "A certificate covers all classes together, not each one."
        ),
        sections.times(result.decisions, result.steps) if result.chain is None else None,
    ]
    if drift is not None and result.watched_samples:
        parts.append(sections.drift(DriftReport.of(result, first.watch), result.drift_evidence))
    if labelled:
        inputs = None if data is None else inputs_of(data, log)
        parts.append(sections.mistakes(log, result.decisions, judged, inputs))
    _write(path, log, answer + ".", details, facts, parts, warning)


def _write(
    path: PathLike,
    log: ProbeLog,
    answer: str,
    details: list[str],
    facts: list[tuple[str, str]],
    parts: list[Section | None],
    warning: str | None = None,
) -> None:
    name = Path(str(log)).name  # A page is passed on, so it leaves out the folders.
    Page(name, answer, details, facts, [part for part in parts if part], warning).write(path)

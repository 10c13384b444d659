"""`evaluate` and `drift`: apply a policy to a log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from lava_reject.arguments.fractions import parse_fraction
from lava_reject.data import Data
from lava_reject.evaluation.fallback import Classifier, Fallback, check_fallback
from lava_reject.evaluation.labels_file import read_labels
from lava_reject.evaluation.offline import class_names, evaluate_log
from lava_reject.evaluation.results import DriftReport, Evaluation
from lava_reject.logs import Log, ProbeLog
from lava_reject.policy import Policy
from lava_reject.policy.chain import Chain, first_of, load_policy
from lava_reject.report.decisions_file import Names, write_decisions
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def evaluate(
    log: Log,
    policy: Policy | Chain | PathLike,
    *,
    labels: PathLike | Mapping[int, int | str] | None = None,
    fallback: Log | Classifier | None = None,
    data: Data | None = None,
    decisions: PathLike | None = None,
    names: bool = False,
    report: PathLike | None = None,
    reject_after_alarm: bool = False,
    overwrite: bool = False,
) -> Evaluation:
    """Decide on every row of a log, watch it for drift, and audit the certificate with its labels.

    Args:
        log: A probe log, an `.npz` with `potentials` shaped (samples, steps, classes), or shards.
        policy: What `calibrate` or `chain` made, or its file.
        labels: Spot checks, in place of the log's labels: a CSV file with the columns `sample` and
            `label`, or a mapping from samples to classes. Choose the samples at random.
        fallback: For a chain: the second network's log of the same samples, or its function.
        data: What the log was recorded on: for a function, and for the report's images.
        decisions: A CSV file to write, with a row for each sample.
        names: Whether to add class and file names to it.
        report: An HTML page to write.
        reject_after_alarm: Whether to reject every sample after an alarm or a refutation.
        overwrite: Whether an output may replace a file of another kind.

    Returns:
        The decisions, their coverage and risk, and the certificate's status.

    Example:
        result = lr.evaluate("new.h5", "mnist.policy", labels={17: 3, 240: 8})
        print(result.coverage, result.certificate_status)
    """
    given = log, policy, labels, fallback, data
    check_outputs({"decisions file": decisions, "report": report}, given, overwrite)
    log, policy, second = ProbeLog.open(log), load_policy(policy), None
    check_fallback(policy, fallback, "the second network's log of the same samples")
    first_of(policy).check(log.spec)
    classes, truth = class_names(log, policy), None
    if labels is not None:
        samples = range(log.first_row, log.first_row + len(log))
        truth = read_labels(labels, samples, classes, log.spec.classes, log.file_names)
    if callable(fallback):
        second = Fallback.beside(log, fallback, data)
    elif fallback is not None and isinstance(policy, Chain) and policy.second:
        second = Fallback.of_log(log, ProbeLog.open(fallback), policy.second)
    named = Names(classes, log.file_names) if names else None
    with write_decisions(decisions, log.first_row, named, second is not None) as append:
        result = evaluate_log(log, policy, truth, second, reject_after_alarm, append)
    if report is not None:
        from lava_reject.report.reports import report_evaluation

        report_evaluation(report, log, policy, result, data, labelled=labels is None)
    return result


def drift(
    log: Log, policy: Policy | Chain | PathLike, *, false_alarms: float | str | None = None
) -> DriftReport:
    """Test whether a log is still like the one that a policy was calibrated on. It needs no labels.

    Args:
        log: As for `evaluate`.
        policy: What `calibrate` or `chain` made, or its file.
        false_alarms: The most chance of an alarm without a change, however long the log. By
            default, what the policy was calibrated with.

    Returns:
        Any alarm, and how many samples were watched.

    Example:
        if (found := lr.drift("today.h5", "mnist.policy")).alarm:
            print(found.at, found.sign)
    """
    log, policy = ProbeLog.open(log), first_of(load_policy(policy))
    if false_alarms is not None:
        watch = replace(policy.watch, false_alarms=parse_fraction("false_alarms", false_alarms))
        policy = replace(policy, watch=watch)
    return DriftReport.of(evaluate_log(log, policy), policy.watch)

"""Results in words and tables."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lava_reject.cli.grid import print_table
from lava_reject.cli.network_text import recording
from lava_reject.evaluation.tables import Table, share

if TYPE_CHECKING:
    from pathlib import Path

    from lava_reject.calibration.chains import ChainCalibration
    from lava_reject.calibration.single import Calibration
    from lava_reject.evaluation.cross_validation import Comparison
    from lava_reject.evaluation.results import DriftReport, Evaluation
    from lava_reject.experiments.cifar10_dvs import EventExperiment
    from lava_reject.experiments.demonstration import Demo
    from lava_reject.experiments.mnist import Reproduction
    from lava_reject.experiments.neighbours import NeighbourExperiment
    from lava_reject.monitoring.watch import Drift
    from lava_reject.report.explaining import Explanation
    from lava_reject.risk.outcome import ClassOutcome


def _classes(classes: Sequence[ClassOutcome]) -> None:
    if classes:
        rows = ([str(c.label), f"{c.samples:,}", share(c.coverage), share(c.risk)] for c in classes)
        print_table(("True class", "Samples", "Coverage", "Risk"), rows)


def _files(paths: Iterable[Path]) -> None:
    print("\nWritten:", *(f"  {path}" for path in paths), sep="\n")


def _where(target: str) -> str:
    if target != "fast":
        return f"live in Lava ({target})"
    return "on the fast engine, because Lava needs Python 3.10 with NumPy 1"


def comparison(result: Comparison) -> None:
    print(f"{result.samples:,} samples, {result.error:.2%} wrong. ", end="")
    _tables([result.table()])


def calibration(result: Calibration, per_class: bool = True) -> None:
    if result.risk_bound is None or result.confidence is None:
        print(f"Set a threshold on {result.score}. It comes with no promise on risk.")
    else:
        print(
            f"Certified with {result.score}: with {100 * result.confidence:g}% confidence, at most "
            f"{100 * result.risk_bound:g}% of the answers are wrong, on data like this log."
        )
    risk = "" if result.risk is None else f", and {result.risk:.2%} of those answers are wrong"
    print(f"It answers {result.coverage:.2%} of {result.checking_rows:,} held-out rows{risk}.")
    if result.wanted_coverage and abs(result.coverage - result.wanted_coverage) > 0.01:
        print(
            f"That is not the {result.wanted_coverage:.0%} asked for: a threshold takes tied rows "
            "together, and silent rows are always rejected. Try a lower coverage, or another score."
        )
    if result.policy.early:
        print(f"On average it takes {result.mean_steps:.2f} of {result.policy.spec.steps} steps.")
    if result.left_out:
        print(
            f"Left out: {result.left_out:,} training, reference or repeated rows."
            + " The certificate counts them where they are wrong." * result.certified
        )
    if per_class:
        _classes(result.classes)
        if result.certified:
            print("The certificate covers all classes together, not each one.")


def evaluation(result: Evaluation, per_class: bool = True) -> None:
    from lava_reject.evaluation.verdict import verdict

    print(f"Answered {result.coverage:.2%} of {result.samples:,} samples.")
    if result.risk is not None:
        print(f"Risk on {result.held_out:,} held-out samples: {result.risk:.2%}.")
    elif result.held_out:
        print("Risk: unknown, because no held-out sample was answered.")
    else:
        print("Risk: unknown. It needs labelled samples (and groups) new to policy and network.")
    if result.overall_risk is not None and result.overall_risk != result.risk:
        print(f"Risk over all labelled answers, seen or not: {result.overall_risk:.2%}.")
    if cost := result.chain:
        print(f"{cost.passed_on:.2%} went to the fallback. Mean steps: {result.mean_steps:.2f}.")
        if cost.operations is not None and cost.operations_of_fallback_alone:
            ratio = cost.operations / cost.operations_of_fallback_alone
            print(f"That is about {ratio:.0%} of the synaptic operations of the fallback alone.")
    elif result.mean_steps < result.steps:
        saved = result.operations_saved
        spared = "" if saved is None else f", which saves {saved:.0%} of the synaptic operations"
        print(f"Decided after {result.mean_steps:.2f} of {result.steps} steps on average{spared}.")
    if per_class:
        _classes(result.classes)
    for line in verdict(result):
        print(line)


def alarm(found: Drift) -> None:
    print(f"DRIFT: an alarm at sample {found.at:,}, on {found.sign}.", file=sys.stderr)


def drift(result: DriftReport) -> None:
    from lava_reject.evaluation.verdict import drift_verdict

    print(*drift_verdict(result), sep="\n")


def chain(result: ChainCalibration) -> None:
    print(
        f"Certified the chain as a whole: with {100 * result.confidence:g}% confidence, at most "
        f"{100 * result.risk_bound:g}% of its answers are wrong, on data like these logs.\n"
        f"It answers {result.coverage:.2%} of {result.checking_rows:,} held-out rows at a risk of "
        f"{share(result.risk)}, and passes {result.passed_on:.2%} to the fallback."
    )


def explanation(result: Explanation) -> None:
    made = result.decision
    print(f"Sample {result.sample:,}: label {made.label}, {made.reason}, at step {made.step}.")
    if result.passed_on:
        print("That is the chain's first stage, which passes the sample to its fallback.")
    print_table(
        (result.unit, ""), ((name, f"{pull:+.3g}") for name, pull in result.evidence.items())
    )
    if result.neighbours:
        print("Its nearest are of the classes", *(one.label for one in result.neighbours))
    if result.images <= len(result.neighbours):
        print("For all images, pass --data for the sample's data and for the reference's.")
    _files([result.file])


def demo(result: Demo) -> None:
    recording(result.recording)
    print()
    comparison(result.comparison)
    calibration(result.calibration, per_class=False)
    print(f"\nDigits that calibration never saw, {_where(result.target)}:")
    evaluation(result.live, per_class=False)
    _files(result.files)


def reproduction(result: Reproduction | EventExperiment | NeighbourExperiment) -> None:
    from lava_reject.experiments.mnist import Reproduction
    from lava_reject.experiments.neighbours import NeighbourExperiment

    if isinstance(result, Reproduction):
        _experiment_1(result)
    elif isinstance(result, NeighbourExperiment):
        _tables(result.tables)
        if result.missing:
            print(f"Left out, because --data does not hold them: {', '.join(result.missing)}.")
    else:
        print(
            f"Experiment 2 on {result.data}. Accuracy: {result.accuracy:.2%} of {result.samples:,} "
            f"test samples, and {result.training_accuracy:.2%} in training."
        )
        if result.emulated:
            print("No camera recorded these events. The paper's figures are for real ones.")
        _tables(result.tables)
    _files(result.files)


def _tables(tables: Iterable[Table]) -> None:
    for table in tables:
        print(table.title)
        print_table(table.headings, table.rows)


def _experiment_1(result: Reproduction) -> None:
    from lava_reject.experiments.mnist import LIVE_SCORE, as_table

    print(f"Experiment 1 on {result.samples:,} digits. Accuracy: {result.accuracy:.2%}.")
    _tables([as_table(result.table)])
    for row in result.table:
        if row.optimiser:
            print(f"For {row.score}, NGOpt chose {row.optimiser}.")
    print(f"\n{LIVE_SCORE}, {_where(result.target)}:")
    evaluation(result.live, per_class=False)
    verdict = "equal" if result.live_equals_offline else "DIFFER FROM"
    print(f"These decisions {verdict} the offline ones.")

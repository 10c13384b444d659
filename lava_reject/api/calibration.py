"""`calibrate` and `chain`: from logs to a policy."""

from __future__ import annotations

import numpy as np

from lava_reject.arguments import defaults
from lava_reject.arguments.fractions import parse_fraction
from lava_reject.calibration.chains import ChainCalibration, Stage, calibrate_chain
from lava_reject.calibration.single import Calibration, Goal, calibrate_policy
from lava_reject.calibration.split import Selection
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.evaluation.fallback import Classifier, Fallback, check_pairing
from lava_reject.logs import Log, ProbeLog
from lava_reject.policy import Policy
from lava_reject.policy.chain import Predictions
from lava_reject.scores import Settings
from lava_reject.scores.registry import AUTO
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def calibrate(
    log: Log,
    output: PathLike | None = None,
    *,
    risk: float | str | None = None,
    coverage: float | str | None = None,
    confidence: float | str = 0.95,
    score: str = AUTO,
    reference: Log | None = None,
    early_exit: bool = False,
    max_loss: float | str = 0.02,
    false_alarms: float | str = 0.01,
    rows: Selection = None,
    held_out: bool = False,
    features: bool = True,
    copies: bool = True,
    metric: str = defaults.METRIC,
    dimensions: int = defaults.DIMENSIONS,
    homogeneity: int | None = None,
    budget: int = defaults.BUDGET,
    window: int = defaults.WINDOW,
    bins: int = defaults.BINS,
    seed: int = 0,
    overwrite: bool = False,
) -> Calibration:
    """Make a policy that certifies a `risk`, or that answers a `coverage` with no promise.

    A fraction may be given as `0.01` or as `"1%"`.

    Args:
        log: A probe log, an `.npz` with `potentials` shaped (samples, steps, classes), or shards.
        output: The policy file to write.
        risk: The most that the answers may be wrong.
        coverage: In place of a risk, the fraction of samples to answer.
        confidence: How sure the certificate is.
        score: A name that `compare` lists. `auto` picks one.
        reference: The training set's log, where scores seek neighbours.
        early_exit: Whether to answer, wait or reject at each step.
        max_loss: The coverage that early exit aims to give up at most.
        false_alarms: The most chance that the drift watch ever raises a false alarm.
        rows: Only these rows: `"A:B"`, a slice, a mask shaped (samples,), or a list.
        held_out: That the network did not train on the rows that are from a training split.
        features, copies, metric, dimensions, homogeneity, budget, window, bins, seed: How scores
            are fitted; see `Settings`.
        overwrite: Whether `output` may replace a file of another kind.

    Returns:
        The `policy`, with its coverage and risk on rows that did not fit it.

    Raises:
        NotCertifiableError: No rule passes. Nothing is written.

    Example:
        policy = lr.calibrate("test.h5", "mnist.policy", risk="1%", early_exit=True).policy
    """
    check_outputs({"policy": output}, (log, reference), overwrite)
    goal = Goal(
        risk=None if risk is None else parse_fraction("risk", risk),
        coverage=None if coverage is None else parse_fraction("coverage", coverage, whole=True),
        confidence=parse_fraction("confidence", confidence),
        false_alarms=parse_fraction("false_alarms", false_alarms),
        max_loss=parse_fraction("max_loss", max_loss),
        early_exit=early_exit,
        held_out=held_out,
    )
    settings = Settings(
        seed, budget, window, bins, features, copies, metric, dimensions, homogeneity
    )
    result = calibrate_policy(ProbeLog.open(log), _opened(reference), rows, score, goal, settings)
    if output is not None:
        result.policy.save(output)
    return result


def chain(
    log: Log,
    fallback: Log | Classifier,
    output: PathLike | None = None,
    *,
    risk: float | str,
    confidence: float | str = 0.95,
    first_risk: float | str | None = None,
    false_alarms: float | str = 0.01,
    score: str = AUTO,
    reference: Log | None = None,
    fallback_reference: Log | None = None,
    policy: Policy | PathLike | None = None,
    fallback_policy: Policy | PathLike | None = None,
    data: Data | None = None,
    rows: Selection = None,
    held_out: bool = False,
    features: bool = True,
    copies: bool = True,
    metric: str = defaults.METRIC,
    dimensions: int = defaults.DIMENSIONS,
    homogeneity: int | None = None,
    budget: int = defaults.BUDGET,
    window: int = defaults.WINDOW,
    bins: int = defaults.BINS,
    seed: int = 0,
    overwrite: bool = False,
) -> ChainCalibration:
    """Certify a first classifier and a fallback for what it rejects, as a whole.

    Args:
        log: The first network's log.
        fallback: A second network's log of the same samples, in the same order. Or a function from
            inputs shaped (samples, ...) to labels, or to (labels, confidences).
        first_risk: The first stage keeps as many samples as should err at this rate: by default, a
            quarter of the `risk`.
        reference, fallback_reference: Each network's training log.
        policy, fallback_policy: Take a stage's score from here, instead of fitting one.
        data: For a function: what `log` was recorded on.
        output, risk, confidence, false_alarms, score, rows, held_out, overwrite: See `calibrate`.
        features, copies, metric, dimensions, homogeneity, budget, window, bins, seed: See
            `Settings`.

    Returns:
        The chain as `policy`, with its coverage and risk, and the fraction that it passes on.

    Example:
        result = lr.chain("small.h5", "large.h5", "both.policy", risk="1%")
    """
    given = log, fallback, reference, fallback_reference, policy, fallback_policy, data
    check_outputs({"policy": output}, given, overwrite)
    bound = parse_fraction("risk", risk)
    first_risk = bound / 4 if first_risk is None else parse_fraction("first_risk", first_risk)
    sure = parse_fraction("confidence", confidence), parse_fraction("false_alarms", false_alarms)
    goal = Goal(bound, *sure, held_out)
    settings = Settings(
        seed, budget, window, bins, features, copies, metric, dimensions, homogeneity
    )
    first = _stage(log, reference, policy)
    first.log.require_labels("certifying a chain")
    second: Stage | Predictions
    if not callable(fallback):
        second = _stage(fallback, fallback_reference, fallback_policy)
        paired = check_pairing(first.log, second.log)
    elif fallback_reference is None and fallback_policy is None:
        function = Fallback.beside(first.log, fallback, data)
        second, paired = function.predict(np.arange(len(first.log))), function.paired
    else:
        raise InputError("A function takes no fallback_reference or fallback_policy.")
    result = calibrate_chain(first, second, paired, rows, score, goal, first_risk, settings)
    if output is not None:
        result.policy.save(output)
    return result


def _opened(log: Log | None) -> ProbeLog | None:
    return None if log is None else ProbeLog.open(log)


def _stage(log: Log, reference: Log | None, policy: Policy | PathLike | None) -> Stage:
    return Stage(
        ProbeLog.open(log), _opened(reference), None if policy is None else Policy.load(policy)
    )

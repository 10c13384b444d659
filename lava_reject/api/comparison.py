"""`compare`: how well each score ranks a log's errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lava_reject.arguments import defaults
from lava_reject.arguments.arrays import check_integer
from lava_reject.data import Data
from lava_reject.evaluation.cross_validation import Comparison, cross_validate
from lava_reject.logs import Log, ProbeLog
from lava_reject.runtime.cluster import cluster
from lava_reject.scores import Settings
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs


def compare(
    log: Log,
    *,
    scores: Sequence[str] | str | None = None,
    reference: Log | None = None,
    folds: int = 5,
    report: PathLike | None = None,
    data: Data | None = None,
    scheduler: Any = None,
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
) -> Comparison:
    """Cross-validate scores on a labelled log.

    Args:
        log: A probe log, an `.npz` with `potentials` shaped (samples, steps, classes), or shards.
        scores: Names, as a list or with commas between. By default, all that apply.
        reference: The training set's log, where scores seek neighbours.
        folds: 1 takes the whole log, for scores with nothing to fit.
        report: An HTML page to write.
        data: What the log was recorded on, for the report's images.
        scheduler: A Dask cluster's address or `Client`, for NGOpt and the neighbours.
        features, copies, metric, dimensions, homogeneity, budget, window, bins, seed: How scores
            are fitted; see `Settings`.
        overwrite: Whether `report` may replace a file of another kind.

    Returns:
        Each score's areas under the risk-coverage curve, on held-out folds.

    Example:
        print(lr.compare("test.h5", scores="margin,fused").scores["fused"].aurc)
    """
    check_outputs({"report": report}, (log, reference, data), overwrite)
    check_integer("folds", folds, 1)
    settings = Settings(
        seed, budget, window, bins, features, copies, metric, dimensions, homogeneity
    )
    log = ProbeLog.open(log)
    reference = None if reference is None else ProbeLog.open(reference)
    log.require_labels("comparing scores")
    with cluster(scheduler) as mapper:
        result = cross_validate(log, reference, scores, folds, settings, mapper)
    if report is not None:
        from lava_reject.report.reports import report_comparison

        report_comparison(report, log, result, data)
    return result

"""How well each score ranks a log's errors, on rows that did not fit it."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.arguments.results import Result
from lava_reject.calibration.rows import Rows, unit_name
from lava_reject.calibration.selection import fit_score
from lava_reject.calibration.split import Split
from lava_reject.errors import InputError
from lava_reject.evaluation.tables import Table
from lava_reject.logs import ProbeLog
from lava_reject.policy import Decisions, Reason
from lava_reject.risk import RiskCoverage
from lava_reject.risk.bootstrap import resampled_aurcs
from lava_reject.runtime.cluster import Mapper
from lava_reject.runtime.parallel import in_processes
from lava_reject.runtime.progress import progress
from lava_reject.scores import Evidence, Score, Settings
from lava_reject.scores.evidence import predicted
from lava_reject.scores.neighbours.reference import with_reference
from lava_reject.scores.ngopt import import_nevergrad
from lava_reject.scores.registry import AUTO, applicable, score_class

BASELINE = "softmax"


@dataclass(frozen=True)
class Fold:
    """A score that was fitted on the other folds, and its curves there and on this one."""

    name: str
    score: Score
    fitting: RiskCoverage
    held_out: RiskCoverage
    rows: Array  # This fold's, with the label and confidence of each.
    labels: Array
    confidence: Array


@dataclass(frozen=True, repr=False)
class ScoreResult(Result):
    """Means over the held-out folds.

    `versus_softmax` is the 95% paired bootstrap interval of this AURC less softmax's.
    """

    aurc: float
    excess_aurc: float
    augrc: float
    rc_area: float
    versus_softmax: tuple[float, float] | None
    folds: tuple[Fold, ...]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each score's result by name, on `samples` on which the network has this `error`."""

    samples: int
    error: float
    scores: dict[str, ScoreResult]

    def __repr__(self) -> str:
        ranked = sorted(self.scores.items(), key=lambda item: item[1].aurc)
        areas = ", ".join(f"{name} {1000 * score.aurc:.3g}" for name, score in ranked)
        text = f"Comparison({self.samples:,} samples, {self.error:.2%} wrong; AURC x 1000: {areas})"
        return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)

    def decisions(self, name: str, samples: int) -> tuple[Decisions, Array]:
        """A score's held-out answers on all of a log's `samples`, and which of those it has."""
        made, compared = Decisions.empty(samples), np.zeros(samples, np.bool_)
        made.reason[:] = Reason.CONFIDENT
        for fold in self.scores[name].folds:
            made.label[fold.rows], made.confidence[fold.rows] = fold.labels, fold.confidence
            compared[fold.rows] = True
        return made, compared

    def table(self) -> Table:
        rows = []
        for name, score in self.scores.items():
            areas = (score.aurc, score.excess_aurc, score.augrc, score.rc_area)
            ends = [f"{1000 * end:+.2f}" for end in score.versus_softmax or ()]
            chosen = ", ".join(sorted({fold.name for fold in score.folds} - {name}))
            title = f"{name} ({chosen})" if chosen else name
            interval = " to ".join(ends) * (name != BASELINE)
            rows.append([title, *(f"{1000 * area:.3f}" for area in areas), interval])
        headings = ("Score", "AURC", "Excess", "AUGRC", "RC area", "AURC - softmax's, 95%")
        return Table("Areas are x 1000; lower is better.", headings, rows)


def cross_validate(
    log: ProbeLog,
    reference: ProbeLog | None,
    scores: Sequence[str] | str | None,
    folds: int,
    options: Settings,
    mapper: Mapper | None,
) -> Comparison:
    """Repeated samples and those in the reference would find themselves, and so are left out."""
    names, everyone = _names(scores, log, folds), np.arange(len(log))
    if folds > 1:
        seen = [] if reference is None else [reference.identity]
        everyone = Split.of(log, None, seen, np.zeros(len(log), np.bool_), 0, 0).usable.rows
    rows = Rows.shuffled(log, everyone, options.seed)
    if rows.units < folds:
        raise InputError(f"{log} has {rows.units} {unit_name(log)}, too few for {folds} folds.")
    splits = rows.folds(folds) if folds > 1 else [(rows, rows)]
    tried = list(dict.fromkeys([*names, *([BASELINE] if folds > 1 or log.spec.pooled else [])]))
    evidence = Evidence(log, mapper)
    if reference is None:
        views = [with_reference(evidence.take(others.rows), None, options) for others, _ in splits]
    else:
        evidence = with_reference(evidence, reference, options)
        views = [evidence.take(others.rows) for others, _ in splits]
    fitted = _fit_all(tried, views, [others for others, _ in splits], options, mapper)

    random = np.random.default_rng(options.seed)
    results: dict[str, list[Fold]] = {name: [] for name in tried}
    draws: dict[str, list[Array]] = {name: [] for name in tried}
    for fold, (view, (_, own)) in enumerate(zip(views, splits, strict=True)):
        held_out = evidence.take(own.rows)
        wrong, rankings = held_out.wrong, {}
        for name in tried:
            chosen, score = fitted[name, fold]
            rankings[name] = score.ranking(held_out)
            curves = score.curve(view), RiskCoverage.of(rankings[name], wrong)
            results[name].append(
                Fold(chosen, score, *curves, own.rows, held_out[predicted], rankings[name])
            )
        for name, areas in resampled_aurcs(rankings, wrong, own.groups, random).items():
            draws[name].append(areas)
    summaries = {
        name: _summarise(results[name], draws[name], draws.get(BASELINE)) for name in names
    }
    return Comparison(len(rows), float(evidence.take(rows.rows).wrong.mean()), summaries)


def _names(scores: Sequence[str] | str | None, log: ProbeLog, folds: int) -> list[str]:
    def learns(name: str) -> bool:
        return name == AUTO or score_class(name, log.spec).learns

    if scores is None:
        return [name for name in (*applicable(log.spec), AUTO) if folds > 1 or not learns(name)]
    listed = scores.split(",") if isinstance(scores, str) else scores
    names = list(dict.fromkeys(name.strip() for name in listed if name.strip()))
    if not names:
        raise InputError("Name at least one score.")
    for name in names:
        if learns(name) and folds == 1:
            raise InputError(f"{name} has something to fit, so it needs at least 2 folds.")
    return names


def _fit_all(
    names: list[str],
    views: Sequence[Evidence],
    rows: list[Rows],
    settings: Settings,
    mapper: Mapper | None,
) -> dict[tuple[str, int], tuple[str, Score]]:
    """NGOpt's searches hold Python's lock, so they go to processes, or to a cluster."""

    def fit(job: tuple[str, int]) -> tuple[str, Score]:
        return fit_score(job[0], views[job[1]], rows[job[1]], settings)

    jobs = [(name, fold) for name in names for fold in range(len(views))]
    slow = [job for job in jobs if job[0] != AUTO and score_class(job[0], views[0].spec).searches]

    def packed(job: tuple[str, int]) -> tuple[str, Evidence, Rows, Settings]:
        """A search of one step takes the measures that the real one will need."""
        view = Evidence(views[0].source).take(rows[job[1]].rows)
        fit_score(job[0], view, rows[job[1]], replace(settings, budget=1))
        return job[0], view.portable(), rows[job[1]], settings

    if slow:
        import_nevergrad()  # Once here, rather than in each process.
    searched = (
        mapper(lambda given: fit_score(*given), map(packed, slow))
        if mapper
        else in_processes(fit, slow)
    )
    fitted = {}
    with progress("Fitting", len(jobs)) as advance:
        for job, result in zip(slow, searched, strict=True):
            fitted[job] = result
            advance(1)
        for job in jobs:
            if job not in fitted:
                fitted[job] = fit(job)
                advance(1)
    return fitted


def _summarise(folds: list[Fold], draws: list[Array], baseline: list[Array] | None) -> ScoreResult:
    interval = None
    if baseline is not None:
        low, high = np.quantile(np.mean(draws, axis=0) - np.mean(baseline, axis=0), [0.025, 0.975])
        interval = float(low), float(high)
    areas = ("aurc", "excess_aurc", "augrc", "rc_area")
    means = {
        area: float(np.mean([getattr(fold.held_out, area) for fold in folds])) for area in areas
    }
    return ScoreResult(**means, versus_softmax=interval, folds=tuple(folds))

"""Labelled samples to compare with, and what a sample's nearest ones say about its label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.logs import ProbeLog, Traces
from lava_reject.runtime.jit import kernel
from lava_reject.runtime.parallel import spans
from lava_reject.scores.base import Settings
from lava_reject.scores.evidence import Evidence
from lava_reject.scores.neighbours import auxiliary
from lava_reject.scores.neighbours.auxiliary import AuxiliaryClassifier
from lava_reject.scores.neighbours.index import Index
from lava_reject.scores.neighbours.space import Projection, Quantiser
from lava_reject.scores.reference_prior import ReferencePrior
from lava_reject.storage.schemas import stored

COLUMNS = (
    "distance ratio",  # Log of the nearest other-class distance over the nearest same-class one.
    "weighted vote",  # Log-odds of the predicted class, with nearer neighbours counting more.
    "agreement of 5 neighbours",
    "agreement of 10 neighbours",
    "agreement of all neighbours",
    "nearest distance",
    "second opinion",
    "homogeneous neighbours",  # How many of the nearest, in a row, carry the predicted class.
)
RATIO, VOTE, AGREEING, NEAREST, AUXILIARY, HOMOGENEOUS = 0, 1, 4, 5, 6, 7
_NEIGHBOURS = 50
_SAMPLE = 8000  # Rows that fit the projection.
_MOST_TRAINING = 200_000  # Rows that fit the metric and the auxiliary classifier.


@stored("Reference", auxiliary="opinion", quantiser="coder")
@dataclass(frozen=True, eq=False)
class Reference:
    """As a measure, it gives `COLUMNS`."""

    reads_features: bool  # Otherwise it compares the last potentials.
    projection: Projection
    quantiser: Quantiser
    index: Index
    labels: Array
    neighbours: int
    auxiliary: AuxiliaryClassifier | None = None
    ids: Array | None = None  # Each member's input hash, by which `explain` finds its image.
    rows: Array | None = None  # And its row in its data set.
    costly = True

    def __post_init__(self) -> None:
        if self.neighbours < 1 or self.labels.dtype.kind not in "iu":
            raise ValueError("its reference has no neighbours, or labels that are no classes")
        for name in ("labels", "ids", "rows"):
            if (each := getattr(self, name)) is not None and each.shape != self.index.codes.shape[
                :1
            ]:
                raise ValueError(f"its reference's {name} are not one for each member")

    def __call__(self, traces: Traces, leave_out: Array | None = None) -> Array:
        """`leave_out` gives each sample's own place in the reference, where it has one."""
        points, predicted = self.projection(_vectors(traces, self.reads_features)), traces.predicted
        wanted = min(self.neighbours + (leave_out is not None), len(self.labels))
        distances, places = self.index.search(self.quantiser(points), wanted)
        own = np.full(len(points), -1) if leave_out is None else leave_out
        rows = _poll(distances, places, self.labels, predicted, own, self.neighbours)
        if self.auxiliary is not None:
            rows[:, AUXILIARY] = self.auxiliary.margin(points, predicted)
        return rows

    def nearest(self, traces: Traces, count: int) -> tuple[Array, Array]:
        """The distances to the nearest members, and their places; -1 where there are too few."""
        codes = self.quantiser(self.projection(_vectors(traces, self.reads_features)))
        return self.index.search(codes, min(count, len(self.labels)))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittingEvidence(Evidence):
    """Rows that fit scores. `reference` builds, once, the samples among which to seek neighbours.

    There is a `reference_prior` only where those are other rows than these.
    """

    reference: Callable[[], Reference]
    reference_prior: ReferencePrior | None


def with_reference(evidence: Evidence, log: ProbeLog | None, settings: Settings) -> FittingEvidence:
    """These rows, able to seek neighbours in `log`; or else among themselves, each left out."""
    if log is not None:
        log.require_labels("a reference")
        if reason := evidence.spec.mismatch(log.spec):
            raise InputError(f"The traces in {log} cannot be the reference: {reason}.")
        if settings.features and evidence.spec.features and not log.spec.features:
            raise InputError(
                f"{log} has no features to be the reference for this log's. "
                "Add them, or seek neighbours on the outputs with --no-features."
            )

    @cache
    def build() -> Reference:
        source = evidence if log is None else Evidence(log)
        features = bool(settings.features and evidence.spec.features)
        reference = _build(source, features, log is not None, settings)
        if log is None:
            evidence.measured[reference] = _leaving_out(reference, evidence)
        return reference

    prior = None if log is None else ReferencePrior(Evidence(log), settings.seed)
    shared = evidence.source, evidence.mapper, evidence.rows, evidence.measured
    return FittingEvidence(*shared, reference=build, reference_prior=prior)


def _vectors(traces: Traces, features: bool) -> Array:
    if not features:
        return traces.potentials[:, -1]
    assert traces.features is not None
    return traces.features


def _build(source: Evidence, features: bool, separate: bool, settings: Settings) -> Reference:
    """The auxiliary classifier is too sure of its training rows, so it needs `separate` ones."""
    random, labels, log = np.random.default_rng(settings.seed), source.labels, source.source
    assert isinstance(log, ProbeLog)

    def some(count: int) -> Array:
        return np.sort(random.permutation(len(source))[:count])

    chunks = source.take(some(_SAMPLE)).chunks(features)
    sample = np.concatenate([_vectors(chunk, features) for chunk in chunks], dtype=np.float32)
    dimensions = max(settings.dimensions, auxiliary.DIMENSIONS * separate)
    if sample.shape[1] > settings.dimensions:  # The codes take the first components, so project.
        dimensions = min(dimensions, sample.shape[1] - 1)
    projection = Projection.fit(sample, dimensions, settings.metric != "cosine", settings.seed)
    chunks = source.chunks(features)
    points = np.concatenate(
        [projection(_vectors(chunk, features), exact=False) for chunk in chunks]
    )
    rows = some(_MOST_TRAINING)
    quantiser = Quantiser.fit(points[rows], labels[rows], settings.metric, settings.dimensions)
    codes = np.concatenate([quantiser(points[span]) for span in spans(len(points), _SAMPLE)])
    exact = settings.metric != "adapted" or settings.homogeneity is not None
    reference = Reference(
        reads_features=features,
        projection=projection,
        quantiser=quantiser,
        index=Index.of(codes, settings.metric == "chebyshev", exact, settings.seed),
        labels=labels.astype(np.int32),
        neighbours=max(_NEIGHBOURS, settings.homogeneity or 0),
        ids=None if log.input_ids is None else log.input_ids[source.rows],
        rows=(log.first_row + np.arange(len(log), dtype=np.uint32)[source.rows]),
    )
    if not separate:
        return reference
    trained = AuxiliaryClassifier.fit(
        points[rows], labels[rows], source.spec.classes, settings.seed
    )
    return replace(reference, auxiliary=trained)


def _leaving_out(reference: Reference, members: Evidence) -> Array:
    """The measure on all rows of a log, of which `members` make up the reference."""
    places = np.full(len(members.source), -1)
    places[members.rows] = np.arange(len(members))

    def placed() -> Iterator[tuple[Traces, Array]]:
        start = 0
        for chunk in members.everything().chunks(reference.reads_features):
            yield chunk, places[start : (start := start + len(chunk))]

    return members.gather(lambda pair: reference(*pair), placed(), reference)


@kernel
def _poll(
    distances: Array, places: Array, labels: Array, predicted: Array, own: Array, most: int
) -> Array:
    rows = np.zeros((len(places), len(COLUMNS)))
    for sample in range(len(places)):
        row, seen, agreeing = rows[sample], 0, 0
        same = other = nearest = distance = np.inf
        votes_for = votes_against = 1e-3
        for rank in range(places.shape[1]):
            if places[sample, rank] in (own[sample], -1) or seen == most:
                continue
            distance = distances[sample, rank] + 1.0  # Codes cannot tell shorter distances apart.
            nearest = min(nearest, distance)
            vote = np.exp(-10 * (distance / nearest - 1))
            seen += 1
            if labels[places[sample, rank]] == predicted[sample]:
                same, votes_for, agreeing = min(same, distance), votes_for + vote, agreeing + 1
            else:
                other, votes_against = min(other, distance), votes_against + vote
            row[HOMOGENEOUS] += agreeing == seen
            row[2], row[3] = agreeing if seen <= 5 else row[2], agreeing if seen <= 10 else row[3]
        if seen:  # A kind that is not among the neighbours is farther than the last of them.
            row[RATIO] = np.log(min(other, 1.1 * distance) / min(same, 1.1 * distance))
            row[VOTE], row[AGREEING], row[NEAREST] = (
                np.log(votes_for / votes_against),
                agreeing,
                nearest,
            )
    return rows

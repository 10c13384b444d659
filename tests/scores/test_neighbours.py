import numpy as np
import pytest
from builders import walk
from scipy.spatial.distance import cdist

import lava_reject as lr
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.neighbours.index import Index
from lava_reject.scores.neighbours.knn import Knn
from lava_reject.scores.neighbours.reference import with_reference


def blobs(samples, seed, size=12):
    """Features that know the label better than the potentials do."""
    potentials, labels = walk(samples, seed=seed)
    features = (
        np.random.default_rng(seed).normal(size=(samples, size)) + 3 * np.eye(3, size)[labels]
    )
    return lr.ProbeLog.from_arrays(potentials, labels, features)


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
@pytest.mark.parametrize("count", [2, 10, 70])
@pytest.mark.parametrize("separate", [True, False])
def test_the_homogeneity_rule_equals_brute_force(metric, count, separate):
    log = blobs(500, 0)
    reference = blobs(600, 1) if separate else log
    distances = cdist(log.read().features, reference.read().features, metric)
    if not separate:
        np.fill_diagonal(distances, np.inf)
    nearest = reference.labels[np.argsort(distances, axis=1)[:, :count]]
    expected = (nearest == log.read().predicted[:, None]).all(axis=1)
    settings = Settings(metric=metric, homogeneity=count)
    evidence = with_reference(Evidence(log), reference if separate else None, settings)
    assert 0.02 < expected.mean() < 0.98
    # Codes are rounded, so a neighbour at the very edge can differ.
    assert (Knn.fit(evidence, settings).confidence(evidence) == expected).mean() >= 0.99


@pytest.mark.parametrize("exact", [True, False])
def test_a_search_full_of_ties_does_not_depend_on_the_batch(exact):
    codes = np.random.default_rng(0).integers(-2, 3, (12_000, 6)).astype(np.float32)
    index = Index.of(codes, chebyshev=False, exact=exact, seed=0)
    assert (len(index.centres) == 1) == exact
    distances, places = index.search(codes[:2000], 50)
    assert np.array_equal(
        places[:400], [index.search(code[None], 50)[1][0] for code in codes[:400]]
    )
    truth = np.sort(cdist(codes[:200], codes), axis=1)[:, :50]
    assert np.isclose(distances[:200], truth).mean() >= (1 if exact else 0.99)


@pytest.mark.parametrize("size", [12, 300])
def test_features_help_and_the_outputs_stand_in_for_them(size):
    log, reference = blobs(1500, 0, size), blobs(1500, 1, size)
    with_features = lr.compare(log, scores="knn,fused,auto,margin", reference=reference).scores
    assert with_features["fused"].aurc < 0.5 * with_features["margin"].aurc
    assert with_features["auto"].aurc == with_features["fused"].aurc
    assert with_features["fused"].versus_softmax[1] < 0
    policy = lr.calibrate(
        log, coverage=0.8, score="fused", reference=reference, features=False
    ).policy
    assert not policy.uses_features
    assert lr.evaluate(lr.ProbeLog.from_arrays(*walk(seed=5)), policy).risk < 0.1


def test_held_out_labels_never_reach_the_reference():
    """Each row has a twin with its features and its random label, and only groups keep it out."""
    random = np.random.default_rng(0)
    labels, features = (
        random.integers(2, size=400).repeat(2),
        random.normal(size=(400, 8)).repeat(2, 0),
    )
    potentials = random.normal(size=(800, 2))
    aurcs = [
        lr.compare(lr.ProbeLog.from_arrays(potentials, labels, features, groups), scores="knn")
        .scores["knn"]
        .aurc
        for groups in (None, np.arange(800) // 2)
    ]
    assert aurcs[0] < 0.3
    assert aurcs[1] > 0.42


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_a_tiny_reference_works(rows):
    result = lr.compare(blobs(100, 0), scores="knn,fused", reference=blobs(rows, 1), folds=2)
    assert all(np.isfinite(score.aurc) for score in result.scores.values())


def test_a_reference_must_match_and_have_labels():
    with pytest.raises(lr.InputError, match="13 features, not 12"):
        lr.compare(blobs(50, 0), reference=blobs(50, 1, 13))
    with pytest.raises(lr.InputError, match="no labels, which a reference needs"):
        lr.compare(blobs(50, 0), reference=lr.ProbeLog.from_arrays(walk(seed=3)[0]))


@pytest.mark.statistical
def test_fused_halves_the_area_of_margin_on_mnist_with_the_training_set(
    shared, dcsnn, mnist_log, tmp_path
):
    train = lr.record(dcsnn, f"{shared / 'mnist'}:train", tmp_path / "train.h5").log
    scores = lr.compare(mnist_log, scores="auto,margin", reference=train).scores
    assert scores["auto"].aurc <= scores["margin"].aurc / 2
    assert lr.calibrate(mnist_log, tmp_path / "p", risk="1%", reference=train).coverage >= 0.92
    assert (tmp_path / "p").stat().st_size < 12e6
    with pytest.raises(lr.InputError, match="network was trained on"):
        lr.calibrate(train, risk="1%")

import numpy as np
import pytest
from builders import python, toy_task, walk
from scipy.special import log_softmax, softmax

import lava_reject as lr
from lava_reject.scores import Evidence, Settings, ngopt
from lava_reject.scores.evidence import last_step
from lava_reject.scores.ranks import Changes
from lava_reject.scores.registry import NAMES, applicable, score_class
from lava_reject.scores.softmax import likeliest_scale
from lava_reject.scores.time_filter import BinnedSoftmax
from lava_reject.scores.trajectory import COLUMNS, Trajectory

QUICK = Settings(budget=60)


@pytest.fixture(scope="module")
def evidence(mnist_log):
    return Evidence(mnist_log).take(np.arange(400))


@pytest.fixture(scope="module")
def traces(mnist_log):
    return mnist_log.read(slice(400))


@pytest.fixture(scope="module")
def toy_log(tmp_path_factory):
    return lr.ProbeLog.open(
        lr.record(*toy_task(600), tmp_path_factory.mktemp("toy") / "log.h5").log
    )


def fitted(name, evidence, settings=QUICK):
    return score_class(name, evidence.spec).fit(evidence, settings)


def test_pooled_softmax_is_equations_18_to_21(evidence, traces):
    maxima = traces.potentials[:, -1]
    top = softmax(maxima / maxima.mean(axis=1, keepdims=True), axis=1).max(axis=1)
    assert fitted("softmax", evidence).confidence(evidence) == pytest.approx(
        np.log(top / (1 - top))
    )


@pytest.mark.parametrize(("name", "cut"), [("square", np.asarray), ("triangle", np.tril)])
def test_square_and_triangle_are_the_largest_n_that_passes(evidence, traces, name, cut):
    expected = [
        max(n for n in range(11) if n == 0 or not cut(np.diff(a, axis=0)[-n:, :n]).any())
        for a in traces.top_classes
    ]
    assert len(set(expected)) > 5
    assert fitted(name, evidence).confidence(evidence).tolist() == expected


@pytest.mark.parametrize("name", ["rank-filter", "rank-filter-monotone"])
def test_a_rank_filter_is_minus_the_hadamard_sum(evidence, traces, name):
    score = fitted(name, evidence)
    changes = np.diff(traces.top_classes[:, -11:, :10], axis=1) != 0
    assert score.confidence(evidence) == pytest.approx(-(changes * score.filter).sum(axis=(1, 2)))
    assert score.optimiser not in ("", "NGOpt")


def test_the_search_minimises_the_area_of_the_score_that_it_returns(evidence, monkeypatch):
    losses = []

    def one_try(loss, size, settings):
        point = np.random.default_rng(0).normal(size=size)
        losses.append(loss(point))
        return point, "test"

    monkeypatch.setattr(ngopt, "minimise", one_try)
    names = ("rank-filter", "rank-filter-monotone", "time-filter")
    assert [fitted(name, evidence).curve(evidence).rc_area for name in names] == pytest.approx(
        losses
    )


@pytest.mark.parametrize("budget", [1, 300])
def test_a_monotone_filter_stays_ordered_on_data_that_favour_the_reverse(budget):
    wrong = np.arange(200) < 60
    top = np.tile([0, 0, 0, 0], (200, 5, 1))
    top[wrong, 0, 3] = 1  # Errors change early, at the lowest rank; right answers late, at the top.
    top[~wrong, 4, 0] = 1
    arrays = {"potentials": np.tile([2, 1], (200, 5, 1)), "labels": wrong, "top_neurons": top}
    log = lr.ProbeLog({**arrays, "neuron_classes": np.array([0, 1])}, {})
    weights = fitted("rank-filter-monotone", Evidence(log), Settings(budget=budget)).filter
    assert weights.shape == (4, 4)
    assert np.array_equal(weights[1:, 1:], weights[:-1, :-1])
    assert (np.diff(weights, axis=0) > 0).all()
    assert (np.diff(weights, axis=1) < 0).all()


def test_our_search_equals_calling_ngopt_itself():
    import nevergrad

    def loss(point):
        return float(np.abs(point - 1).sum())

    for size, budget in ((100, 400), (19, 5000)):
        space = nevergrad.p.Array(shape=(size,))
        space.random_state = np.random.RandomState(3)
        with ngopt._seeded(3):
            theirs = nevergrad.optimizers.NGOpt(space, budget=budget).minimize(loss).value
        ours, _ = ngopt.minimise(loss, size, Settings(3, budget))
        assert loss(ours) == pytest.approx(loss(theirs), abs=1e-6)


def test_the_scale_maximises_likelihood_and_keeps_huge_integers_apart():
    potentials, labels = walk()
    last = potentials[:, -1] * 10**4
    scale = likeliest_scale(last, labels)
    likelihoods = [
        log_softmax(last * scale * f, axis=1)[np.arange(600), labels].sum() for f in (0.8, 1, 1.2)
    ]
    assert np.argmax(likelihoods) == 1
    evidence = Evidence(lr.ProbeLog.from_arrays(last, labels))
    assert len(np.unique(fitted("softmax", evidence).confidence(evidence))) > 500


def test_softmax_difference_ranks_as_its_formula(evidence):
    second, first = np.sort(softmax(evidence[last_step] * 1e-5, axis=1))[:, -2:].T
    order = np.argsort(fitted("softmax-difference", evidence).confidence(evidence))
    assert (np.diff(((first - second) / first)[order]) > -1e-12).all()


def test_pnorm_is_its_formula(evidence):
    score, last = fitted("pnorm", evidence), evidence[last_step]
    centred = last - last.mean(axis=1, keepdims=True)
    for p in (1, 2, 5):
        other = type(score)(p)
        assert other.confidence(evidence) == pytest.approx(
            centred.max(1) / np.linalg.norm(centred, p, 1)
        )
        assert score.curve(evidence).aurc <= other.curve(evidence).aurc


def test_twelve_steps_in_three_bins_make_bins_of_four():
    potentials, labels = walk(20, steps=12)
    traces = lr.ProbeLog.from_arrays(potentials, labels).read()
    for row, found in zip(potentials, BinnedSoftmax(0.1, 3)(traces), strict=True):
        ordered = softmax(row * 0.1, axis=1)[:, np.argsort(-row[-1], kind="stable")]
        assert found == pytest.approx(ordered.reshape(3, 4, 3).mean(axis=1))


def test_thirteen_steps_fit_with_the_default_bins():
    log = lr.ProbeLog.from_arrays(*walk(1000, steps=13, drift=0.5))
    result = lr.compare(log, scores="time-filter", folds=2, budget=1500)
    assert result.scores["time-filter"].folds[0].score.filter.shape == (10, 3)
    assert result.scores["time-filter"].aurc < 0.7 * result.error


def test_the_trajectory_of_a_known_trace():
    potentials = np.array([[[0, 4, 0], [2, 4, 0], [6, 4, 0], [9, 5, 1], [13, 4, 1]]])
    row = Trajectory(4, False)(lr.ProbeLog.from_arrays(potentials).read())[0]
    found = dict(zip(COLUMNS, row, strict=True))
    spread = np.std([13, 4, 1])
    assert [found[f"margin at {share} of the time"] for share in ("3/4", "1/2", "1/4")] == [
        4,
        2,
        -2,
    ]
    assert (found["margin"], found["top potential"], found["lead over third place"]) == (9, 13, 12)
    assert (found["spread"], found["top potential over spread"]) == pytest.approx(
        (spread, 7 / spread)
    )
    assert found["share of steps led"] == pytest.approx(9 / 17)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "consistency"])
def test_a_stored_score_gives_each_row_the_same_bits_in_any_batch(toy_log, tmp_path, name):
    policy = lr.calibrate(toy_log, tmp_path / "p", coverage=0.8, score=name, budget=60).policy
    stored, traces = lr.Policy.load(tmp_path / "p"), toy_log.read()
    alone = lr.Decisions.join([stored.decide(traces[row : row + 1]) for row in range(len(traces))])
    assert alone == policy.decide(traces)
    assert np.isfinite(alone.confidence).all()


@pytest.mark.parametrize("errors", [0, 1, 60])
def test_every_score_fits_with_no_errors_one_or_only_errors(toy_log, errors):
    traces = toy_log.read(slice(60))
    labels = (traces.predicted + (np.arange(60) < errors)) % 3
    arrays = {**traces.arrays(), "labels": labels, "neuron_classes": traces.spec.neuron_classes}
    result = lr.compare(lr.ProbeLog(arrays, {}), budget=20, folds=2)
    assert [*result.scores] == [name for name in NAMES if name != "consistency"]
    assert all(0 <= score.aurc <= 1 + 1e-9 for score in result.scores.values())
    assert result.error == errors / 60


def test_rank_scores_need_a_pooled_readout():
    log = lr.ProbeLog.from_arrays(*walk())
    assert "square" not in applicable(log.spec)
    with pytest.raises(lr.InputError, match="needs a pooled readout"):
        lr.compare(log, scores="square")
    with pytest.raises(lr.InputError, match="Did you mean margin"):
        lr.compare(log, scores="margins")


def test_the_window_is_at_most_the_steps_less_one(toy_log):
    assert Changes.within(toy_log.spec, 10).window == 7


def test_two_fresh_processes_make_identical_policies_and_spare_the_global_generator(
    toy_log, tmp_path
):
    script = """
        import random, sys
        import numpy as np
        import sklearn.linear_model  # Newer versions draw from `random` as they are imported.
        import lava_reject as lr
        from lava_reject.storage import archive

        def state():
            return np.random.get_state()[1].tobytes(), np.random.get_state()[2], random.getstate()

        before = state()
        for score in ("rank-filter", "rank-filter-monotone", "time-filter", "fused"):
            policy = lr.calibrate(sys.argv[1], coverage=0.8, score=score, budget=700).policy
            print(archive.digest(policy))
        assert state() == before
    """
    first, second = (python(script, toy_log.path) for _ in range(2))
    assert first.returncode == 0, first.stderr
    assert first.stdout == second.stdout
    assert len(set(first.stdout.split())) == 4


@pytest.mark.parametrize("name", ["margin", "softmax", "pnorm", "fused"])
def test_a_label_from_spikes_is_doubted_where_the_potentials_disagree(name):
    potentials, labels = walk(3000)
    noisy = np.diff(potentials, axis=1, prepend=0) + np.random.default_rng(0).normal(
        0, 9, potentials.shape
    )
    log = lr.ProbeLog.from_arrays(potentials, labels, spikes=noisy > 8)
    decisions = lr.evaluate(log, lr.calibrate(log, coverage=0.5, score=name).policy).decisions
    disputed = decisions.label != potentials[:, -1].argmax(axis=1)
    assert np.array_equal(decisions.label, (noisy > 8).sum(axis=1).argmax(axis=1))
    assert disputed.mean() > 0.1
    assert decisions.accepted[disputed].mean() < 0.05

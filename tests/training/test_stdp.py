import numpy as np
import pytest

import lava_reject as lr
from lava_reject.training import rstdp, stdp
from lava_reject.training.checkpoint import Checkpoints
from lava_reject.training.recipe import load_recipe

RECIPE = """
model = "dcsnn"
[[hidden]]
features = 12
kernel = 5
threshold = 15
winners = 5
radius = 3
pool = 4
epochs = 2
doubles_every = 100
[readout]
features_per_class = 4
kernel = 7
epochs = 10
gain = [20, 4]
shifts = [[0, 0], [1, 0]]
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def windows(inputs, size, fill):
    padded = np.pad(inputs, ((0, 0), *[(size // 2,) * 2] * 2), constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))


def test_stdp_equals_the_plain_rule():
    random = np.random.default_rng(0)
    arrivals = np.minimum(random.integers(0, 14, (20, 3, 9, 8)), 6).astype(np.uint8)
    expected = random.uniform(0.3, 0.9, (3, 3, 3, 7)).astype(np.float32)
    weights, rates = expected.copy(), np.full(20, 0.1)
    for sample in arrivals:
        seen = windows(sample, 3, 6)
        potentials = np.array([np.einsum("cyxij,cijf->yxf", seen <= t, expected) for t in range(6)])
        nominees = []
        for y, x in np.ndindex(9, 8):
            if len(fired := np.flatnonzero(potentials[:, y, x].max(axis=1) > 4)):
                here = potentials[fired[0], y, x]
                nominees.append((fired[0], -here.max(), y, x, here.argmax()))
        winners = []
        for step, _, y, x, feature in sorted(nominees):
            near = any(f == feature or max(abs(y - b), abs(x - a)) <= 2 for f, b, a in winners)
            if len(winners) < 3 and not near:
                winners.append((feature, y, x))
                w = expected[..., feature]
                w += np.where(seen[:, y, x] <= step, 0.1, -0.075) * w * (1 - w)
    stdp.learn(weights, arrivals, 6, stdp.Competition(4.0, 3, 2), rates, 0.75)
    assert weights == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("margin", [1.0, 0.01])
def test_rstdp_equals_the_plain_rule(margin):
    random = np.random.default_rng(0)
    spiked, labels = random.random((60, 300, 3, 4)) < 0.9, random.integers(3, size=60)
    expected, classes = (
        random.uniform(0.2, 0.8, (135, 300, 3, 3)).astype(np.float32),
        np.arange(135) // 45,
    )
    learner, rule = (
        rstdp.Learner(expected, classes),
        rstdp.Rule((0.04, -0.03), (-0.04, 0.005), (0.2, 0.8), margin),
    )
    outcome, right = learner.learn(rstdp.pack(spiked), labels, np.arange(60), rule), 0
    for sample, label in zip(spiked, labels, strict=True):
        seen = windows(sample, 3, False)
        potentials = np.einsum("cyxij,fcij->fyx", seen, np.rint(expected * 127))
        feature, y, x = np.unravel_index(potentials.argmax(), potentials.shape)
        right += (won := classes[feature] == label)
        if not won or potentials[classes != label].max() >= (1 - margin) * potentials.max():
            change = np.where(seen[:, y, x], *(rule.reward if won else rule.punishment))
            expected[feature] = (expected[feature] + change.astype(np.float32)).clip(0.2, 0.8)
    assert outcome.accuracy == right / 60
    assert learner.weights == pytest.approx(expected, abs=1e-6)


def test_training_learns_and_resumes_to_the_same_network(recipe, digits, tmp_path, monkeypatch):
    whole = lr.train(recipe, digits, tmp_path / "whole", rows=":3000")
    unseen = lr.record(tmp_path / "whole", digits, tmp_path / "log.h5", rows="2500:4000")
    assert unseen.accuracy > 0.75
    assert lr.ProbeLog.open(unseen.log).trained_on.sum() == 500
    keep, calls = Checkpoints.keep, []

    def interrupted(self, state):
        keep(self, state)
        calls.append(state)
        if len(calls) in (1, 3, 8, 13):  # Within a layer, between layers, and after the last epoch.
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "keep", interrupted)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt, match="resumes"):
            lr.train(recipe, digits, tmp_path / "parts", rows=":3000")
    with pytest.raises(lr.InputError, match="another recipe, data set or seed"):
        lr.train(recipe, digits, tmp_path / "parts", rows=":3000", seed=1)
    resumed = lr.train(recipe, digits, tmp_path / "parts", rows=":3000")
    assert resumed.network.fingerprint == whole.network.fingerprint
    assert len(calls) == 13
    assert [path.name for path in (tmp_path / "parts").iterdir()] == ["network.npz"]


def test_the_shipped_recipe_describes_the_shipped_network(dcsnn):
    recipe = load_recipe("dcsnn-mnist")
    shapes = [layer.synapse.weights.shape for layer in dcsnn.layers[::2]]
    assert shapes == [(30, 6, 5, 5), (250, 30, 3, 3), (200, 250, 5, 5)]
    assert [254 * layer.threshold for layer in recipe.hidden] == [3810, 2540]
    assert len(dcsnn.training_ids) == 60_000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("winners", "winers", r"hidden\.0: there is no key 'winers'; did you mean winners\?$"),
        ("kernel = 7", "kernel = 6", r"readout\.kernel: .*odd"),
        ("pool = 4", "pool = ", "not valid TOML.*line 9"),
        ("pool = 4", "pool = 40", "Layer 2: .*does not fit"),
        ("gain = [20, 4]", "bounds = [0.8, 0.2]", "bounds"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_training(recipe, digits, tmp_path, old, new, message):
    recipe.write_text(RECIPE.replace(old, new))
    with pytest.raises(lr.InputError, match=message):
        lr.train(recipe, digits, tmp_path / "out")
    assert not (tmp_path / "out").exists()

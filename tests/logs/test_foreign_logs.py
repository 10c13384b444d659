"""Logs from other simulators are read right, or refused with the cause."""

import doctest
import itertools
import shutil

import h5py
import numpy as np
import pytest
import scipy.io
from builders import toy_task, walk
from scipy.special import softmax

import lava_reject as lr
from lava_reject.logs import log as log_module
from lava_reject.logs import traces as traces_module

POTENTIALS, LABELS = walk(200, steps=12)
AXES = np.array(["samples", "steps", "classes"])


def spiking(samples=200, steps=20, classes=4, seed=0, rates=(0.05, 0.5)):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=samples)
    chance = np.where(np.eye(classes)[labels], rates[1], rates[0])[:, None]
    return random.random((samples, steps, classes)) < chance, labels


def saved(path, attributes=(), **arrays):
    if path.suffix.lower() == ".npz":
        with path.open("wb") as file:
            np.savez(file, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
            file.attrs.update(dict(attributes))
    return path


@pytest.fixture(params=["log.npz", "log.h5"])
def opened(request, tmp_path):
    def call(**arrays):
        (tmp_path / request.param).unlink(missing_ok=True)
        return lr.ProbeLog.open(saved(tmp_path / request.param, **arrays))

    return call


@pytest.mark.parametrize("name", ["potentials", "spikes"])
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((600, 10, 10), (0, 2, 1)),
        ((60, 60, 4), (1, 0, 2)),
        *(((40, 40, 40), order) for order in list(itertools.permutations(range(3)))[1:]),
    ],
)
def test_the_labels_show_swapped_axes_of_one_length(opened, name, shape, order):
    values, labels = walk(*shape, drift=1.5) if name == "potentials" else spiking(*shape)
    arrays, axes = {name: values.transpose(order), "labels": labels}, ",".join(AXES[list(order)])
    with pytest.raises(lr.InputError, match=f"axes='{axes}'"):
        opened(**arrays)
    with pytest.raises(lr.InputError, match=f"axes='{axes}'"):
        opened(**arrays, axes="ntc")
    clean = opened(**{name: values, "labels": labels}).read().potentials
    assert np.array_equal(opened(**arrays, axes=axes).read().potentials, clean)


def test_shards_too_small_to_show_swapped_axes_show_them_together(tmp_path):
    potentials, labels = walk(200, 10, 10)
    for n in range(25):
        rows = slice(8 * n, 8 * n + 8)
        saved(
            tmp_path / f"{n}.npz", potentials=potentials[rows].swapaxes(1, 2), labels=labels[rows]
        )
    with pytest.raises(lr.InputError, match="axes='samples,classes,steps'"):
        lr.ProbeLog.open(tmp_path)


def test_plain_hdf5_takes_axes_and_spikes_and_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(log_module, "_CHUNK_VALUES", 1000)
    spikes = POTENTIALS > 20
    arrays = {"potentials": POTENTIALS.swapaxes(0, 1), "spikes": spikes.swapaxes(0, 1)}
    log = lr.ProbeLog.open(saved(tmp_path / "a.h5", {"axes": "tnc"}, **arrays))
    assert not any(isinstance(array, np.ndarray) for array in log._arrays.values())
    traces = lr.Traces.join(list(log.chunks()))
    assert np.array_equal(traces.potentials, POTENTIALS)
    assert np.array_equal(traces.spike_counts, spikes.cumsum(axis=1))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        *(("group", "groups"), ("group_ids", "groups"), ("label", "labels"), ("lables", "labels")),
        *(("Features", "features"), ("spike", "spikes"), ("classNames", "class_names")),
    ],
)
def test_a_misspelt_key_is_an_error(opened, wrong, right):
    with pytest.raises(lr.InputError, match=f"Rename it to '{right}'"):
        opened(potentials=POTENTIALS, **{wrong: LABELS})


def test_axis_is_misspelt_only_as_text(opened):
    assert len(opened(potentials=POTENTIALS, axis=1)) == 200
    with pytest.raises(lr.InputError, match="Rename it to 'axes'"):
        opened(potentials=POTENTIALS, axis="nct")


def test_unrelated_arrays_are_ignored(opened):
    names = "ages label spike_count spikes_in label_names lengths predictions ids features_2 y"
    extra = dict.fromkeys(names.split(), LABELS + 7) | {"n_features": 3, "n_groups": 2}
    assert np.array_equal(opened(potentials=POTENTIALS, labels=LABELS, **extra).labels, LABELS)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_spikes_saved_as_potentials_are_refused(opened, dtype):
    spikes, labels = spiking()
    with pytest.raises(lr.InputError, match="Save them as spikes"):
        opened(potentials=spikes.astype(dtype), labels=labels)
    first_spikes = np.maximum.accumulate(spikes, axis=1).astype(dtype)
    assert len(opened(potentials=first_spikes)) == 200


@pytest.mark.parametrize("name", ["potentials", "spikes"])
@pytest.mark.parametrize("shape", [(500, 25, 10), (100, 100, 2), (64, 300, 4), (2000, 8, 4)])
def test_time_first_shows_without_labels(opened, name, shape):
    values = (walk if name == "potentials" else spiking)(*shape)[0].swapaxes(0, 1)
    with pytest.raises(lr.InputError, match="axes='steps,samples,classes'"):
        opened(**{name: values})
    assert len(opened(**{name: values}, axes="tnc")) == shape[0]
    assert len(opened(**{name: values}, axes="ntc")) == shape[1]


def test_zero_padding_is_named_and_valid_steps_settles_it(opened):
    lengths = np.random.default_rng(0).integers(6, 13, 200)
    inside = (np.arange(12) < lengths[:, None])[:, :, None]
    padded, last = POTENTIALS * inside, POTENTIALS[np.arange(200), lengths - 1]
    with pytest.raises(lr.InputError, match=r"zero-padded.*valid_steps"):
        opened(potentials=padded, labels=LABELS)
    for values in (padded, np.where(inside, POTENTIALS, np.nan)):
        log = opened(potentials=values, labels=LABELS, valid_steps=lengths)
        assert np.array_equal(log.read().potentials, np.where(inside, POTENTIALS, last[:, None]))
    assert np.array_equal(opened(potentials=padded, valid_steps=12).read().potentials, padded)
    with pytest.raises(lr.InputError, match="valid_steps must be whole numbers from 1 to 12"):
        opened(potentials=padded, valid_steps=lengths + 1)


@pytest.mark.parametrize("samples", [1, 3, 9, 30, 80, 300])
def test_clean_logs_are_not_taken_for_mix_ups(samples):
    for seed, (steps, classes) in enumerate([(2, 2), (10, 10), (80, 3), (samples, 2)] * 10):
        potentials, labels = walk(samples, steps, classes, seed, drift=seed % 3 / 2)
        spikes, _ = spiking(samples, steps, classes, seed, (0.02, 0.02 + seed % 3 / 8))
        leaking = np.trunc(potentials[:, :1] * 0.7 ** np.arange(20)[:, None])
        alike = potentials + 8 * np.arange(steps)[:, None] * (np.arange(classes) == 0)
        for given in (labels, None, 0 * labels):
            for values in (potentials, leaking, alike, spikes.cumsum(axis=1), potentials.clip(0)):
                assert len(lr.ProbeLog.from_arrays(values, given)) == samples
            assert len(lr.ProbeLog.from_arrays(labels=given, spikes=spikes)) == samples


def test_a_small_log_is_not_judged_by_its_values():
    policy = lr.calibrate(lr.ProbeLog.from_arrays(POTENTIALS, LABELS), coverage=0.8).policy
    for odd in (1.0 * (POTENTIALS[:20] % 2), POTENTIALS[:20] * (np.arange(12) < 9)[:, None]):
        assert len(lr.evaluate(lr.ProbeLog.from_arrays(odd, LABELS[:20]), policy).decisions) == 20


def test_a_saved_log_is_not_judged_again(tmp_path):
    spikes, labels = spiking()
    path = saved(tmp_path / "a.h5", {"format_version": 2}, potentials=spikes * 1, label=labels)
    assert np.array_equal(lr.ProbeLog.open(path).read().potentials, spikes)


@pytest.mark.parametrize("steps", [-1, slice(None)])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_no_policy_is_made_from_probabilities_but_an_older_one_applies(tmp_path, steps, dtype):
    outputs = softmax(POTENTIALS[:, steps] / 8, axis=-1).astype(dtype)
    log = lr.ProbeLog.from_arrays(outputs, LABELS)
    log.save(tmp_path / "new.h5")
    for source in (log, tmp_path / "new.h5"):
        with pytest.raises(lr.InputError, match=r"are probabilities.*np\.log"):
            lr.calibrate(source, risk=0.3)
    logarithms = lr.ProbeLog.from_arrays(np.log(outputs.astype(float).clip(1e-300)), LABELS)
    assert lr.calibrate(logarithms, risk=0.3).coverage > 0.9
    old = saved(tmp_path / "old.h5", {"format_version": 2}, potentials=outputs, labels=LABELS)
    policy = lr.calibrate(old, risk=0.3).policy
    assert lr.evaluate(log, policy).decisions.accepted.mean() > 0.9


def other_format(path):
    if path.suffix == ".mat":
        scipy.io.savemat(path, {"potentials": POTENTIALS})
    elif path.suffix == ".npy":
        np.save(path, POTENTIALS)
    else:
        np.savetxt(path, POTENTIALS[:, -1], delimiter=",")
    return path


@pytest.mark.parametrize("suffix", [".npy", ".mat", ".csv", ".pt", ".pkl"])
def test_another_format_gets_the_way_to_convert_it_alone_or_among_shards(tmp_path, suffix):
    for name in ("part-1.npz", None):
        for source in (other_format(tmp_path / f"part-2{suffix}"), tmp_path):
            with pytest.raises(lr.InputError, match=r"Load it with .*np\.savez\('part-2\.npz'"):
                lr.ProbeLog.open(source)
        saved(tmp_path / (name or "part-2.NPZ"), potentials=POTENTIALS)
    assert len(lr.ProbeLog.open(tmp_path)) == 400


def test_matlabs_hdf5_is_not_read_with_its_axes_reversed(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["potentials"] = POTENTIALS.T
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    with pytest.raises(lr.InputError, match=r"version 7\.3"):
        lr.ProbeLog.open(tmp_path / "a.mat")


def test_whatever_else_may_be_a_log_is_named(tmp_path):
    saved(tmp_path / "part-1.H5", potentials=POTENTIALS)
    saved(tmp_path / "late.log", potentials=POTENTIALS)
    other_format(tmp_path / "extra.npy")
    (tmp_path / "more").mkdir()
    saved(tmp_path / "more/a.npz", potentials=POTENTIALS)
    (tmp_path / "part-2.csv").write_text("sample,label,accepted,confidence,step,reason\n")
    (tmp_path / "notes.txt").write_text("Tuesday")
    with pytest.warns(UserWarning, match=r"Not read: extra\.npy, late\.log, more/\.$"):
        assert len(lr.ProbeLog.open(tmp_path)) == 200


def test_shards_must_agree_on_class_names():
    none, first, second = (
        lr.ProbeLog.from_arrays(POTENTIALS, LABELS, class_names=names)
        for names in (None, ["cat", "dog", "fox"], ["dog", "cat", "fox"])
    )
    assert lr.ProbeLog.open([none, first]).spec.class_names == ("cat", "dog", "fox")
    with pytest.raises(lr.InputError, match="classes are dog, cat, fox, not cat, dog, fox"):
        lr.ProbeLog.open([none, first, second])


def recorded(path, rows, data=None, **attributes):
    network, toy = toy_task(900)
    lr.record(network, data or toy, path, rows=rows)
    with h5py.File(path, "a") as file:
        file.attrs.update(attributes)
    return path


@pytest.mark.parametrize(
    ("name", "rows", "attributes", "samples"),
    [
        ("b.partial.h5", "300:400", {}, 300),
        ("c.partial.h5", "600:700", {"unfinished": True}, 300),
        ("a.partial.h5", ":100", {}, 300),
        ("c.partial.h5", "600:700", {}, 400),
    ],
)
def test_a_partial_log_joins_its_folder_only_where_it_fits(
    tmp_path, name, rows, attributes, samples
):
    recorded(tmp_path / "b.h5", "300:600")
    recorded(tmp_path / name, rows, planned=300, **attributes)
    with pytest.warns(UserWarning, match=name):
        assert len(lr.ProbeLog.open(tmp_path)) == samples


@pytest.mark.filterwarnings("ignore:.*has only the first")
def test_the_first_rows_of_sorted_data_certify_nothing(tmp_path):
    data = toy_task(900)[1]
    order = np.argsort(data.labels, kind="stable")
    fair = recorded(tmp_path / "fair.h5", ":500", planned=900)
    policy = lr.calibrate(fair, risk=0.2, score="margin").policy
    cut = recorded(
        tmp_path / "cut.h5", ":500", lr.Dataset(data.inputs[order], data.labels[order]), planned=900
    )
    (tmp_path / "shards").mkdir()
    shutil.copy(cut, tmp_path / "shards/a.partial.h5")
    for log in (cut, tmp_path / "shards"):
        with pytest.raises(lr.InputError, match="class by class"):
            lr.calibrate(log, risk=0.2, score="margin")
    assert len(lr.evaluate(cut, policy).decisions) == 500


def test_a_log_describes_itself():
    assert repr(
        lr.ProbeLog.from_arrays(POTENTIALS, LABELS, class_names=list("abc"))
    ).splitlines() == [
        "ProbeLog: 200 samples, 12 steps, 3 classes",
        "  arrays: potentials (200, 12, 3), labels (200,)",
        "  classes: a, b, c",
    ]


@pytest.mark.parametrize("module", [log_module, traces_module])
def test_the_docstrings_examples_hold(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_other_padding_and_counts_and_labels_from_one_are_named():
    potentials, labels = walk(600, steps=12)
    padded = np.where((np.arange(12) < 6 + np.arange(600)[:, None] % 6)[..., None], potentials, -1)
    counts = np.random.default_rng(0).poisson(0.4 + 0.6 * np.eye(3)[labels][:, None], (600, 12, 3))
    for given, truth, message in (
        (padded, labels, "valid_steps"),
        (counts, labels, "Save them as spikes"),
        (potentials[labels < 2], labels[labels < 2] + 1, "count from 1"),
        (potentials, labels + 1, "subtract 1|labels - 1"),
    ):
        with pytest.raises(lr.InputError, match=message):
            lr.ProbeLog.from_arrays(given, truth)

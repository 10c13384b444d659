import shutil

import h5py
import numpy as np
import pytest
from builders import toy_task, walk

import lava_reject as lr
from lava_reject.logs import log as log_module
from lava_reject.logs.writer import LogWriter

POTENTIALS, LABELS = walk(200)


def opened(tmp_path, **arrays):
    np.savez(tmp_path / "log.npz", **{"potentials": POTENTIALS, "labels": LABELS, **arrays})
    return lr.ProbeLog.open(tmp_path / "log.npz")


def areas(log):
    result = lr.compare(log, scores="softmax,margin,fused")
    return result.error, [score.aurc for score in result.scores.values()]


@pytest.mark.parametrize(
    "variant",
    [
        {"labels": LABELS.astype(np.float32)},
        {"labels": LABELS[:, None]},
        {"labels": np.eye(3)[LABELS]},
        {"labels": LABELS.astype(">u2")},
        {"potentials": POTENTIALS.astype(np.float16)},
        {"potentials": POTENTIALS.astype(">f8")},
        {"potentials": POTENTIALS.astype(">i4")},
        {"potentials": np.asfortranarray(POTENTIALS, np.int64)},
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(tmp_path, variant):
    assert areas(opened(tmp_path, **variant)) == areas(opened(tmp_path))


def with_value(array, where, value):
    array = array.copy()
    array[where] = value
    return array


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": with_value(LABELS, 17, 3)}, "Label 3 in row 17"),
        ({"labels": with_value(LABELS * 1.0, 4, 0.5)}, "Label 0.5 in row 4"),
        ({"labels": LABELS[:-1]}, r"\(199,\), but there are 200"),
        ({"labels": np.full((200, 3), 1 / 3)}, "row 0 is not one-hot"),
        ({"labels": LABELS.astype(str)}, "labels must be numbers"),
        ({"potentials": POTENTIALS.swapaxes(0, 1)}, r"\(6, 200, 3\) and labels \(200,\).*swapaxes"),
        ({"potentials": with_value(POTENTIALS, (150, 2, 1), np.nan)}, r"nan at \[150, 2, 1\]"),
        ({"potentials": with_value(POTENTIALS, (3, 0, 2), -np.inf)}, r"-inf at \[3, 0, 2\]"),
        ({"potentials": POTENTIALS[:0]}, r"got \(0, 6, 3\)"),
        ({"features": np.ones((7, 4))}, r"features have shape \(7, 4\)"),
        ({"potentials": POTENTIALS.swapaxes(1, 2)}, r"look like \(samples, classes, steps\)"),
        ({"potentials": with_value(POTENTIALS, (9, 0, 1), -1e300)}, r"within .* at \[9, 0, 1\]"),
        ({"operations": np.ones((200, 6))}, "operations must be integers"),
        ({"groups": np.full(200, np.nan)}, "groups must be finite"),
        ({"groups": np.ones(3)}, "groups have shape"),
    ],
)
def test_a_bad_log_is_named_with_the_cause(tmp_path, monkeypatch, arrays, message):
    monkeypatch.setattr(log_module, "_CHUNK_VALUES", 1000)
    with pytest.raises(lr.InputError, match=rf"log\.npz: .*{message}"):
        areas(opened(tmp_path, **arrays))


def test_labels_that_skip_a_class_leave_three_classes(tmp_path):
    log = opened(tmp_path, labels=np.where(LABELS == 1, 2, LABELS))
    assert log.spec.classes == 3
    assert [c.label for c in lr.calibrate(log, coverage=0.5).classes] == [0, 2]


def test_a_recorded_log_holds_the_traces_in_plain_hdf5(dcsnn, digits, mnist_log):
    traces = lr.Simulator(dcsnn).run(digits.inputs[-300:])
    with h5py.File(mnist_log.path) as file:
        assert (file.attrs["fingerprint"], file.attrs["target"]) == (dcsnn.fingerprint, "fast")
        assert np.array_equal(file["labels"], digits.labels)
        for name, array in traces.arrays().items():
            assert np.array_equal(file[name][-300:], array)
    assert mnist_log.path.stat().st_size < 50e6


def test_chunk_size_changes_nothing(tmp_path, monkeypatch):
    whole = areas(opened(tmp_path))
    monkeypatch.setattr(log_module, "_CHUNK_VALUES", 130)
    assert areas(opened(tmp_path)) == whole


def test_a_newer_or_cut_off_log_is_refused(tmp_path):
    path = lr.record(*toy_task(5), tmp_path / "log.h5").log
    for name, value, message in [
        ("format_version", 99, "Upgrade"),
        ("unfinished", True, "cut off"),
    ]:
        with h5py.File(shutil.copy(path, tmp_path / f"{name}.h5"), "a") as file:
            file.attrs[name] = value
        with pytest.raises(lr.InputError, match=message):
            lr.ProbeLog.open(tmp_path / f"{name}.h5")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(lr.InputError, match=r"log\.h5 is not a probe log"):
        lr.ProbeLog.open(path)


def test_an_interrupted_recording_spares_the_old_log_and_keeps_finished_samples(
    tmp_path, monkeypatch
):
    network, data = toy_task(1000)
    path = lr.record(network, data, tmp_path / "log.h5").log
    before, append = path.read_bytes(), LogWriter.append

    def interrupted(log, traces, **columns):
        append(log, traces[:300], **{name: column[:300] for name, column in columns.items()})
        raise KeyboardInterrupt

    monkeypatch.setattr(LogWriter, "append", interrupted)
    with pytest.raises(
        KeyboardInterrupt, match=r"first 300 samples are kept in .*log\.partial\.h5"
    ):
        lr.record(network, data, path)
    assert path.read_bytes() == before
    with pytest.warns(UserWarning, match="only the first 300 of 1,000"):
        assert len(lr.ProbeLog.open(tmp_path / "log.partial.h5")) == 300


@pytest.mark.parametrize(
    ("axes", "order"),
    [("steps,samples,classes", (1, 0, 2)), ("NCT", (0, 2, 1)), (["c", "time", "batch"], (2, 1, 0))],
)
def test_arrays_in_any_stated_order_give_the_same_log(axes, order, tmp_path):
    potentials, labels = walk(50)
    spikes = potentials > 9
    given = {"potentials": potentials.transpose(order), "spikes": spikes.transpose(order)}
    np.savez(tmp_path / "a.npz", **given, labels=labels, axes=axes)
    lr.ProbeLog.from_arrays(**given, labels=labels, axes=axes).save(tmp_path / "a.h5")
    for name in ("a.npz", "a.h5"):
        log = lr.ProbeLog.open(tmp_path / name)
        assert np.array_equal(log.read().potentials, potentials)
        assert np.array_equal(log.read().predicted, spikes.sum(axis=1).argmax(axis=1))
        assert np.array_equal(log.labels, labels)
    with pytest.raises(lr.InputError, match="axes must name"):
        lr.ProbeLog.from_arrays(potentials, axes="ntt")


def test_a_state_probes_series_is_cut_into_signed_samples():
    potentials, labels = walk(5, steps=6)
    stream = np.pad(potentials, ((0, 0), (0, 2), (0, 0))).reshape(-1, 3)
    series = np.pad(stream, ((3, 1), (0, 0))).T.ravel() % 2**24
    log = lr.ProbeLog.from_state_probe(series, 3, 6, interval=8, delay=3, labels=labels)
    assert potentials.min() < 0
    assert np.array_equal(log.read().potentials, potentials)

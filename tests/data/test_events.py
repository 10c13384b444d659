"""Event files, folders and framing, against tonic's readers and real recordings."""

import pathlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from builders import needs
from event_files import (
    DTYPE,
    random_events,
    write_aedat2,
    write_aedat4,
    write_bin,
    write_gesture,
)
from hypothesis import given
from hypothesis import strategies as st

import lava_reject as lr
from lava_reject.data import Events, row_ids, to_frames
from lava_reject.data.emulation import emulate_events
from lava_reject.data.event_files import read_events
from lava_reject.data.folders import CIFAR10
from lava_reject.network import Dense, Layer, Network


def at_times(*times):
    return Events.of({"t": np.array(times, int), **dict.fromkeys("xyp", np.zeros(len(times), int))})


def counts(*arguments, **options):
    return to_frames(*arguments, **options).sum(axis=(1, 2, 3)).tolist()


def test_the_last_event_and_a_lone_one_are_kept():
    assert counts(at_times(*range(11)), (2, 1, 1), 4) == [3, 2, 3, 3]
    assert counts(at_times(7), (2, 1, 1), 1) == [1]


def test_a_window_fixes_the_bins():
    assert counts(at_times(100_000, 900_000), (2, 1, 1), 5, window=(0, 10**6)) == [1, 0, 0, 0, 1]


def test_dt_counts_from_the_first_event_and_late_ones_join_the_last_step():
    assert counts(at_times(5, 1004, 1005, 9000), (2, 1, 1), 3, dt=1e-3) == [2, 1, 1]


def test_a_busy_pixel_does_not_wrap():
    assert counts(at_times(*[0] * 700), (2, 1, 1), 1) == [700]


@given(
    st.integers(0, 999), st.integers(1, 40), st.sampled_from([None, 1e-3, 0.1]), st.integers(1, 4)
)
def test_framing_loses_no_event(seed, steps, dt, block):
    events = random_events(seed, start=1_605_537_493_718_345)
    side = 128 // block
    frames = to_frames(Events.of(events, (128, 128)), (2, side, side), steps, dt)
    expected = np.zeros((2, side, side), int)
    for _, x, y, on in events.tolist():
        expected[int(on), min(y // block, side - 1), min(x // block, side - 1)] += 1
    assert np.array_equal(frames.sum(axis=0), expected)


@pytest.mark.parametrize(
    ("name", "write", "size"),
    [
        ("a.bin", write_bin, 34),
        ("a.aedat", write_aedat2, 128),
        pytest.param("a.aedat4", write_aedat4, 128, marks=needs("aedat")),
        ("a.npy", write_gesture, 128),
        ("a.npy", np.save, 128),
        ("a.npz", lambda path, events: np.savez(path, **{n: events[n] for n in "txyp"}), 128),
    ],
)
def test_each_format_reads_back_and_names_its_damage(tmp_path, name, write, size):
    events, path = random_events(0, size), tmp_path / name
    write(path, events)
    read = lr.load_data(path).read(0)
    assert all(np.array_equal(getattr(read, field), events[field]) for field in "txyp")
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(lr.InputError, match=f"{name} is not"):
        read_events(path)
    path.write_text("<!DOCTYPE html><html>Sign in</html>")
    with pytest.raises(lr.InputError, match=f"{name} is not .* HTML page"):
        read_events(path)


def test_raw_recordings_frame_as_the_published_frames(shared, raw_nmnist):
    data = lr.load_data(raw_nmnist).framed((2, 34, 34), 9)
    frames = lr.load_data(shared / "nmnist/test-frames.npz").take(":100")
    assert np.array_equal(data.inputs, frames.inputs)
    assert np.array_equal(data.labels, frames.labels)


@needs("tonic")
def test_real_files_read_as_tonic_reads_them(shared, raw_nmnist):
    import tonic

    path = next(raw_nmnist.glob("*/*/*.bin"))
    ours, theirs = read_events(path), tonic.io.read_mnist_file(path, tonic.datasets.NMNIST.dtype)
    assert all(np.array_equal(getattr(ours, name), theirs[name]) for name in "txyp")
    path = shared / "events/sample.aedat4"
    ours, theirs = read_events(path), tonic.io.read_aedat4(path)
    assert ours.sensor == (240, 320)
    assert to_frames(ours, (2, 60, 80), 7).sum() == len(theirs)
    assert np.array_equal(ours.t, theirs["t"])


def test_a_recording_with_no_events_is_silent(shared, tmp_path):
    header = lr.load_data(shared / "events/sample_aedat_header.aedat")
    assert header.sensor == (260, 346)
    network = Network((2, 26, 34), [Layer(Dense(np.ones((3, 2 * 26 * 34))))], 4)
    assert lr.ProbeLog.open(lr.record(network, header, tmp_path / "l.h5").log).read().silent.all()


@pytest.fixture
def cifar(tmp_path):
    for label, name in enumerate(CIFAR10):
        (tmp_path / "CIFAR10DVS" / name).mkdir(parents=True)
        for number in range(12):
            path = tmp_path / "CIFAR10DVS" / name / f"cifar10_{name}_{number}.aedat"
            write_aedat2(path, random_events(12 * label + number, count=20))
    (tmp_path / "CIFAR10DVS/cat/._cifar10_cat_0.aedat").write_text("left by macOS")
    (tmp_path / "CIFAR10DVS/README.txt").write_text("")
    return tmp_path


def test_a_folder_listed_in_another_order_gives_the_same_split(cifar, monkeypatch):
    def splits():
        return [lr.load_data(f"{cifar}:{split}") for split in ("train", "test")]

    train, test = splits()
    assert np.bincount(test.labels).tolist() == [2] * 10
    assert {*train.names, *test.names} == set(lr.load_data(cifar).names)
    assert len(train) + len(test) == 120
    assert [path.parent.name for path in test.names] == [CIFAR10[label] for label in test.labels]
    listed = pathlib.Path.iterdir
    monkeypatch.setattr(pathlib.Path, "iterdir", lambda folder: list(listed(folder))[::-1])
    assert [part.names for part in splits()] == [train.names, test.names]


def test_a_truncated_file_in_a_folder_is_named(cifar, tmp_path):
    broken = cifar / "CIFAR10DVS/dog/cifar10_dog_5.aedat"
    broken.write_bytes(broken.read_bytes()[:-1])
    network = Network((2, 4, 4), [Layer(Dense(np.ones((10, 32))))], 4)
    with pytest.raises(lr.InputError, match=r"cifar10_dog_5.aedat is not .* truncated"):
        lr.record(network, cifar, tmp_path / "l.h5")
    assert not list(tmp_path.glob("*.h5"))


@needs("tonic")
def test_gestures_read_as_tonic_reads_them_and_keep_their_subjects(tmp_path, monkeypatch):
    import tonic

    for number, person in enumerate(("user24_led", "user24_natural", "user07_led")):
        (tmp_path / "DVSGesture/ibmGestureTest" / person).mkdir(parents=True)
        for label in (0, 10, 2):
            events = random_events(number + label)
            events["t"] -= events["t"] % 1000
            write_gesture(tmp_path / f"DVSGesture/ibmGestureTest/{person}/{label}.npy", events)
    monkeypatch.setattr(tonic.datasets.DVSGesture, "_check_exists", lambda self: True)
    found = []
    for source in (tmp_path, tonic.datasets.DVSGesture(str(tmp_path), train=False)):
        data = lr.load_data(source).framed((2, 32, 32), 5)
        found.append(
            {*zip(data.groups, data.labels, map(bytes, np.asarray(data.inputs)), strict=True)}
        )
    assert found[0] == found[1]
    assert {(group, label) for group, label, _ in found[0]} == {
        (g, c) for g in (7, 24) for c in (0, 2, 10)
    }


@needs("tonic")
def test_nothing_downloads_unasked(raw_nmnist, tmp_path, monkeypatch):
    import tonic

    calls = []

    def download(self):
        calls.append(self.filename)
        shutil.copytree(raw_nmnist, self.location_on_system)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(tonic.dataset.Dataset, "download", download)
    for name in ("nmnist", "cifar10-dvs", "dvs-gesture"):
        with pytest.raises(lr.InputError, match="Pass --download"):
            lr.load_data(f"{name}:test")
    assert (
        len(lr.load_data("nmnist:test", download=True)) == len(lr.load_data("nmnist:test")) == 100
    )
    assert calls == ["test.zip"]


def test_events_outside_the_sensor_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([(0, -9, 0, True)], DTYPE))
    with pytest.raises(lr.InputError, match=r"a\.npy: x must be from 0 to 3; found -9"):
        lr.load_data(tmp_path / "a.npy").framed((2, 4, 4), 3)


def test_image_folders_keep_their_class_names(tmp_path):
    from PIL import Image

    pixels = np.random.default_rng(0).integers(256, size=(2, 5, 4, 3), dtype=np.uint8)
    for name, image in zip(("zebra", "ant"), pixels, strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(image).save(tmp_path / name / "0.png")
    data = lr.load_data(tmp_path)
    assert data.class_names == ("ant", "zebra")
    assert np.array_equal(data.inputs, pixels[::-1].transpose(0, 3, 1, 2))


def test_emulated_events_lie_on_edges_whatever_the_order():
    images = np.zeros((2, 3, 32, 32), np.uint8)
    images[0, :, :, 16:] = 255
    frames = np.asarray(emulate_events(lr.Dataset(images)).inputs)
    assert frames.shape == (2, 100, 2, 42, 42)
    off, on = frames[0].sum(axis=(0, 2), dtype=int)
    assert on[18:24].sum() > 0.9 * on.sum()
    assert abs(on.sum() - off.sum()) < 0.1 * on.sum()
    assert frames[1].mean() < 0.003
    assert np.array_equal(emulate_events(lr.Dataset(images[::-1])).inputs[1], frames[0])


def named_images(folder, names):
    from PIL import Image

    for number, name in enumerate(names):
        (folder / name).mkdir()
        Image.new("L", (28, 28), number).save(folder / name / "0.tif")


def test_a_class_may_be_named_train(tmp_path):
    named_images(tmp_path, ("bus", "car", "train"))
    assert lr.load_data(tmp_path).class_names == ("bus", "car", "train")


def test_a_missing_class_does_not_shift_the_labels(dcsnn, tmp_path):
    named_images(tmp_path, "abdefghij")
    with pytest.raises(lr.InputError, match="folders for 9 classes, but the network has 10"):
        lr.record(dcsnn, tmp_path, tmp_path / "l.h5")
    (tmp_path / "c").mkdir()
    log = lr.ProbeLog.open(lr.record(dcsnn, tmp_path, tmp_path / "l.h5").log)
    assert log.labels.tolist() == [0, 1, *range(3, 10)]


def test_training_recordings_are_recognised_in_other_frames(raw_nmnist, tmp_path):
    frames = lr.load_data(raw_nmnist).framed((2, 34, 34), 9).inputs
    network = replace(lr.load_network("vgg7-nmnist"), training_ids=row_ids(frames[:40]))
    log = lr.ProbeLog.open(lr.record(network, raw_nmnist, tmp_path / "l.h5", steps=12).log)
    assert np.array_equal(log.trained_on, np.arange(100) < 40)
    policy = lr.calibrate(log, coverage=0.9, score="margin").policy
    lr.evaluate(log, policy, report=tmp_path / "r.html", data=raw_nmnist)
    with pytest.warns(UserWarning, match="of the events come after 9 steps of 30 ms"):
        other = lr.record(network, raw_nmnist, tmp_path / "m.h5", dt="30ms").log
    with pytest.raises(lr.InputError, match="record them with --steps 12"):
        lr.evaluate(other, policy)

"""tonic's data sets, with transforms and wrappers, give what tonic itself would."""

import numpy as np
import pytest
from builders import needs
from event_files import write_shd

import lava_reject as lr

tonic = pytest.importorskip("tonic")
transforms = tonic.transforms
SENSOR = (34, 34, 2)


@pytest.fixture
def nmnist(raw_nmnist, monkeypatch):
    monkeypatch.setattr(tonic.datasets.NMNIST, "_check_exists", lambda self: True)
    return lambda **options: tonic.datasets.NMNIST(str(raw_nmnist.parent), False, **options)


def accuracy(data, tmp_path, **options):
    log = lr.ProbeLog.open(lr.record("vgg7-nmnist", data, tmp_path / "l.h5", **options).log)
    return (log.read().predicted == log.labels).mean()


def halve(events):
    events["x"] //= 2
    events["y"] //= 2
    return events


@pytest.mark.parametrize(
    ("transform", "width", "height"),
    [
        (transforms.Downsample(spatial_factor=0.5), 17, 17),
        (transforms.Downsample(sensor_size=SENSOR, target_size=(16, 8)), 16, 8),
        (transforms.CenterCrop(SENSOR, (16, 8)), 16, 8),
        (
            transforms.Compose([transforms.CenterCrop(SENSOR, 32), transforms.Downsample(1, 0.25)]),
            8,
            8,
        ),
        (halve, 17, 17),
    ],
)
def test_events_that_a_transform_shrank_are_not_shrunk_again(nmnist, transform, width, height):
    dataset = nmnist(transform=transform)
    expected = transforms.ToImage((width, height, 2))(dataset[0][0])
    for shape in ((2, height, width), (2 * height * width,)):
        frames = lr.load_data(dataset).framed(shape, 4).inputs[0]
        assert np.array_equal(frames.sum(axis=0).ravel(), expected.ravel())


def test_a_transform_that_moves_nothing_keeps_the_sensor(nmnist):
    assert lr.load_data(nmnist(transform=lambda events: events[::2])).sensor == (34, 34)


@pytest.mark.parametrize(
    "options",
    [
        {"transform": transforms.Downsample(time_factor=1e-3)},
        {"transform": transforms.ToFrame(SENSOR, n_time_bins=9)},
        {"first_saccade_only": True},
    ],
)
def test_the_shipped_network_reads_them(nmnist, tmp_path, options):
    assert accuracy(nmnist(**options), tmp_path) >= 0.95


def test_frames_of_unequal_number_are_padded(nmnist):
    dataset = nmnist(transform=transforms.ToFrame(SENSOR, time_window=5000))
    theirs, ours = [dataset[row][0] for row in range(100)], lr.load_data(dataset).inputs
    assert ours.shape == (100, max(map(len, theirs)), 2, 34, 34)
    short = int(np.argmin(list(map(len, theirs))))
    assert np.array_equal(ours[short][: len(theirs[short])], theirs[short])
    assert ours[short].sum() == theirs[short].sum()


def test_caches_give_the_same_rows(nmnist, tmp_path):
    plain = lr.load_data(nmnist()).framed((2, 17, 17), 3).take("5:15")
    shrink = transforms.Downsample(spatial_factor=0.5)
    for cached in (
        tonic.MemoryCachedDataset(nmnist(), transform=shrink),
        tonic.DiskCachedDataset(nmnist(transform=shrink), str(tmp_path)),
    ):
        data = lr.load_data(cached).framed((2, 17, 17), 3).take("5:15")
        assert np.array_equal(data.inputs, plain.inputs)
        assert np.array_equal(data.labels, plain.labels)


@needs("torch")
def test_a_subset_keeps_its_order_labels_subjects_and_split(nmnist, tmp_path):
    from torch.utils.data import ConcatDataset, Subset

    dataset, rows = nmnist(), [90, 3, 41]
    dataset.users, dataset.train = np.arange(100) // 10, True
    subset = Subset(tonic.MemoryCachedDataset(dataset), rows)
    data = lr.load_data(subset)
    assert data.labels.tolist() == [dataset.targets[row] for row in rows]
    assert data.groups.tolist() == [9, 0, 4]
    assert data.framed((2, 34, 34), 9).training_split
    assert accuracy(subset, tmp_path) == 1
    with pytest.raises(lr.InputError, match="Record each part"):
        lr.load_data(ConcatDataset([subset, subset]))


def test_a_set_needs_no_sensor_size_and_may_name_its_classes(nmnist, tmp_path):
    dataset = nmnist()
    dataset.sensor_size = None
    assert accuracy(dataset, tmp_path) >= 0.95
    digits, dataset.targets = dataset.targets, ["abcdefghij"[n] for n in dataset.targets]
    data = lr.load_data(dataset)
    assert (data.labels.tolist(), data.class_names) == (digits, tuple("abcdefghij"))


def test_slices_of_one_recording_are_a_group(nmnist):
    sliced = tonic.SlicedDataset(nmnist(), tonic.slicers.SliceByTime(140_000))
    assert lr.load_data(sliced).groups[:4].tolist() == [0, 0, 1, 1]


def test_shd_reads_as_its_file_does(tmp_path, monkeypatch):
    (tmp_path / "SHD").mkdir()
    counts = write_shd(tmp_path / "SHD/shd_train.h5")
    monkeypatch.setattr(tonic.datasets.SHD, "_check_exists", lambda self: True)
    data = lr.load_data(tonic.datasets.SHD(str(tmp_path)))
    assert np.array_equal(data.framed((700,), 8, 0.125).inputs, counts)
    assert data.groups.tolist() == [4, 4, 5, 5, 6, 6]
    assert data.training_split

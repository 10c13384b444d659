"""SpikingJelly's folders, and the mark on a training split."""

from dataclasses import replace

import numpy as np
import pytest
from image_files import recorded, write_images

import lava_reject as lr
from lava_reject.data import row_ids
from lava_reject.network import Dense, Layer, Network

NETWORK = Network((2, 4, 4), [Layer(Dense(np.ones((4, 32), int)))], 3, graded=True)
FRAMES = np.random.default_rng(0).poisson(1, (4, 3, 2, 4, 4)).astype(float)
FILES = ("0/user24_led_0", "0/user25_fluorescent_led_0", "3/user24_led_0", "3/user07_lab_1")


def write(folder, contents):
    for split in ("train", "test"):
        for name, arrays in zip(FILES, contents, strict=True):
            (folder / split / name).parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(folder / split / name, **arrays)
    return folder


def test_the_subjects_of_events_become_groups(tmp_path):
    steps = np.arange(4)
    write(
        tmp_path / "events_np", [{"t": 100_000 * steps, "x": steps, "y": steps, "p": steps % 2}] * 4
    )
    (tmp_path / "download").mkdir()
    for folder in (tmp_path, tmp_path / "events_np", tmp_path / "events_np/test"):
        data = lr.load_data(folder)
        assert (data.groups.tolist(), data.labels.tolist()) == ([24, 25, 24, 7], [0, 0, 3, 3])
    assert recorded(NETWORK, f"{tmp_path}:train", tmp_path).training_split.all()


def test_frames_are_read(tmp_path):
    folder = write(tmp_path / "frames_number_3_split_by_number", [{"frames": f} for f in FRAMES])
    log = recorded(NETWORK, folder, tmp_path)
    assert np.array_equal(log.input_ids, row_ids(FRAMES))
    assert log.groups.tolist() == [24, 25, 24, 7]
    swapped = recorded(NETWORK, folder / f"test/{FILES[0]}.npz", tmp_path, swap_xy=True)
    assert swapped.input_ids == row_ids(FRAMES[:1].swapaxes(-1, -2))


def test_frames_of_unequal_lengths_are_refused(tmp_path):
    folder = write(
        tmp_path / "duration_1000",
        [{"frames": f[n:]} for n, f in zip((0, 0, 1, 0), FRAMES, strict=True)],
    )
    with pytest.raises(lr.InputError, match="folder of events instead"):
        recorded(NETWORK, folder, tmp_path)


def test_a_training_split_is_marked_unless_the_network_knows_its_own(dcsnn, digits, tmp_path):
    for split in ("Train", "Test"):
        write_images(tmp_path / "set" / split, digits.take(":70"))
    imported, root = replace(dcsnn, training_ids=None), tmp_path / "set"
    for source, marked in ((f"{root}:train", True), (root / "Train", True), (root, False)):
        assert lr.load_data(source).take("1:3").training_split == marked
        log = recorded(imported, source, tmp_path, rows="1:3")
        assert np.any(log.training_split) == marked
    assert not np.any(recorded(dcsnn, root / "Train", tmp_path, rows=":3").training_split)


def test_idx_files_mark_their_training_split(shared):
    assert lr.load_data(f"{shared / 'mnist'}:train").training_split
    assert not lr.load_data(shared / "mnist").training_split

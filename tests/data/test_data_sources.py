import gzip
import hashlib
import struct

import numpy as np
import pytest

import lava_reject as lr
from lava_reject.data import mnist, row_ids

IMAGES = np.arange(5 * 4 * 3, dtype=np.uint8).reshape(5, 4, 3)
LABELS = np.array([0, 1, 2, 1, 0], np.uint8)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_folder(folder, prefix="t10k", order=1):
    folder.mkdir(exist_ok=True)
    for name, array in [("images-idx3", IMAGES), ("labels-idx1", LABELS)][::order]:
        (folder / f"{prefix}-{name}-ubyte.gz").write_bytes(gzip.compress(idx(array)))
    return folder


def test_the_shipped_digits_are_the_original_ones(shared, digits):
    assert np.array_equal(lr.load_data(shared / "mnist").inputs, digits.inputs)
    train = lr.load_data(f"{shared / 'mnist'}:train")
    arrays = train.inputs, train.labels.astype(np.uint8)
    assert tuple(hashlib.sha256(a.tobytes()).hexdigest() for a in arrays) == mnist.TRAIN_CHECKSUMS


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("spelling", [None, "-idx", ".idx"])
def test_a_folder_reads_the_same_in_any_order_and_unpacked(tmp_path, order, spelling):
    for path in list(write_folder(tmp_path, order=order).iterdir()) if spelling else ():
        path.with_name(path.stem.replace("-idx", spelling)).write_bytes(
            gzip.decompress(path.read_bytes())
        )
        path.unlink()
    data = lr.load_data(write_folder(tmp_path, "train" if spelling else "t10k", order))
    assert np.array_equal(data.inputs, IMAGES)
    assert np.array_equal(data.labels, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(IMAGES))[:-20], "truncated"),
        (gzip.compress(idx(IMAGES)[:-7]), "truncated"),
        (b"<!DOCTYPE html><html>403 Forbidden</html>", "HTML page"),
        (b"", "empty"),
        (gzip.compress(idx(IMAGES[:3])), r"holds an array of \(3, 4, 3\)"),
    ],
)
def test_a_damaged_file_is_named_with_what_it_holds(tmp_path, content, message):
    (write_folder(tmp_path) / "t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(lr.InputError, match=rf"t10k-images-idx3-ubyte\.gz.*{message}"):
        lr.load_data(tmp_path)


def test_training_digits_are_fetched_only_on_request_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(mnist, "MIRROR", write_folder(tmp_path / "mirror", "train").as_uri() + "/")
    with pytest.raises(lr.InputError, match="--download"):
        lr.load_data("mnist:train")
    with pytest.raises(lr.InputError, match="checksum differs"):
        lr.load_data("mnist:train", download=True)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    checksums = [hashlib.sha256(array.tobytes()).hexdigest() for array in (IMAGES, LABELS)]
    monkeypatch.setattr(mnist, "TRAIN_CHECKSUMS", checksums)
    assert len(lr.load_data("mnist:train", download=True)) == len(lr.load_data("mnist:train")) == 5


def test_an_npz_needs_inputs_and_never_unpickles(tmp_path):
    np.savez(tmp_path / "a.npz", x=IMAGES)
    with pytest.raises(lr.InputError, match=r"no array named 'inputs', only \['x'\]"):
        lr.load_data(tmp_path / "a.npz")
    np.savez(tmp_path / "b.npz", inputs=np.array([print, print], object))
    with pytest.raises(lr.InputError, match=r"b\.npz"):
        lr.load_data(tmp_path / "b.npz")


@pytest.mark.parametrize(("rows", "first", "count"), [("1:3", 1, 2), (":2", 0, 2), ("-2:", 3, 2)])
def test_rows(rows, first, count):
    part = lr.Dataset(IMAGES, LABELS).take(rows)
    assert (part.first_row, len(part)) == (first, count)


@pytest.mark.parametrize("rows", ["3", "3:3", "0:6", "a:b", "1:4:2"])
def test_bad_rows(rows):
    with pytest.raises(lr.InputError, match="rows"):
        lr.Dataset(IMAGES).take(rows)


def test_ids_follow_values_not_types():
    ids = row_ids(IMAGES)
    assert len(set(ids)) == 5
    assert np.array_equal(ids, row_ids(np.asfortranarray(IMAGES.reshape(5, -1), ">f4")))
    assert not set(ids) & set(row_ids(IMAGES + 0.5))

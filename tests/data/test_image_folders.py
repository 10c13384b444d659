"""Image files give the pixels that a viewer shows, and none is left out in silence."""

import numpy as np
import pytest
from image_files import linear_net, recorded, write_images
from PIL import Image

import lava_reject as lr
from lava_reject.data import images, row_ids
from lava_reject.errors import RunError


@pytest.fixture
def few(digits):
    return digits.take(":30")


def test_photos_are_turned_upright(few, tmp_path):
    def sideways(image, path):
        exif = Image.Exif()
        exif[0x0112] = 6
        image.rotate(90).save(path, quality=100, exif=exif)

    data = lr.load_data(write_images(tmp_path, few, save=sideways, file="{}.jpg".format))
    assert np.abs(data.inputs[:, 0] - few.inputs.astype(int)).max() <= 2


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA"])
@pytest.mark.parametrize("imported", [False, True])
def test_grey_digits_are_the_same_in_any_mode(dcsnn, digits, few, tmp_path, mode, imported):
    network = linear_net(tmp_path / "a.net", digits.inputs[:1000], digits.labels[:1000])
    network = network if imported else dcsnn
    folder = write_images(tmp_path / "data", few, save=lambda one, to: one.convert(mode).save(to))
    clean = recorded(network, few, tmp_path)
    for source in (folder, lr.load_data(folder)):
        log = recorded(network, source, tmp_path)
        assert np.array_equal(log.input_ids, clean.input_ids)
        assert log.spec.fingerprint == clean.spec.fingerprint


def test_a_colour_set_stays_in_colour_when_its_first_file_is_grey(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(4, 6, 5, 3), dtype=np.uint8)
    pixels[0], labels = pixels[0, ..., :1], np.array([0, 1, 0, 1])
    folder = write_images(tmp_path / "data", lr.Dataset(pixels, labels))
    Image.fromarray(pixels[0, ..., 0]).save(folder / "0/0.png")
    wanted = np.moveaxis(pixels, -1, 1)
    assert np.array_equal(lr.load_data(folder).inputs, wanted)
    network = linear_net(tmp_path / "a.net", wanted, labels)
    assert recorded(network, folder, tmp_path, rows=":1").input_ids == row_ids(wanted[:1])


@pytest.mark.parametrize(("ink", "background"), [(255, "black"), (0, "white")])
def test_transparency_needs_a_background(few, tmp_path, ink, background):
    def in_alpha(image, path):
        Image.merge("LA", (Image.new("L", image.size, ink), image)).convert("RGBA").save(path)

    write_images(tmp_path, few, save=in_alpha)
    with pytest.raises(lr.InputError, match="--background black or --background white"):
        lr.load_data(tmp_path)
    pixels = lr.load_data(tmp_path, background=background).inputs[:, 0]
    assert np.array_equal(pixels, few.inputs if ink else 255 - few.inputs)


def test_a_log_remembers_the_background(dcsnn, few, tmp_path):
    def in_alpha(image, path):
        Image.merge("LA", (Image.new("L", image.size, 255), image)).save(path)

    folder = write_images(tmp_path / "data", few, save=in_alpha)
    log = recorded(dcsnn, folder, tmp_path, background="black")
    assert np.array_equal(log.input_ids, row_ids(few.inputs))
    policy = lr.calibrate(log, coverage=0.9, score="margin").policy
    assert lr.check(dcsnn, "fast", data=folder, policy=policy).fits


@pytest.mark.parametrize("other", ["batch2/{}.png", "a/b/{}.png", "{}.gif", "{}.jfif", "{}.PNG"])
def test_every_file_is_read(few, tmp_path, other):
    write_images(tmp_path, few, file=lambda row: (other if row % 2 else "{}.png").format(row))
    (tmp_path / "7/README.txt").write_text("Sevens")
    (tmp_path / "7/back").symlink_to(tmp_path)
    data = lr.load_data(tmp_path)
    assert np.array_equal(data.labels, few.labels)
    assert np.abs(data.inputs[:, 0] - few.inputs.astype(int)).mean() < 3
    assert all((tmp_path / name).is_file() for name in data.file_names)


def test_loose_images_beside_a_folder_are_refused(few, tmp_path):
    write_images(tmp_path, few, names=["."] * 9 + ["old"])
    with pytest.raises(lr.InputError, match=r"25 of the files.*beside the class folders"):
        lr.load_data(tmp_path)


def test_a_preview_is_mentioned_and_many_unreadable_files_are_refused(few, tmp_path):
    Image.new("L", (9, 9)).save(write_images(tmp_path, few) / "preview.png")
    with pytest.warns(UserWarning, match=r"preview\.png"):
        assert len(lr.load_data(tmp_path)) == 30
    (tmp_path / "preview.png").unlink()
    for number in range(5):
        (tmp_path / f"7/{number}.heic").write_bytes(b"ftypheic")
    with pytest.raises(lr.InputError, match=r"5 of the files, such as .*0\.heic"):
        lr.load_data(tmp_path)


@pytest.mark.parametrize("name", ["digits/{}", "{}/train"])
def test_a_folder_of_data_sets_is_no_folder_of_classes(few, tmp_path, name):
    write_images(tmp_path, few, names=[name.format(n) for n in range(10)])
    with pytest.raises(lr.InputError, match="not a folder of classes"):
        lr.load_data(tmp_path)


def test_an_animation_is_not_cut_to_its_first_frame(tmp_path):
    first, second = (Image.new("L", (4, 4), grey) for grey in (0, 200))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    with pytest.raises(lr.InputError, match="several frames"):
        lr.load_data(tmp_path)


def test_only_the_rows_asked_for_are_read(dcsnn, few, tmp_path):
    folder = write_images(tmp_path / "data", few)
    for path in set(folder.glob("*/*.png")) - {folder / "7/0.png"}:
        path.write_bytes(b"unreadable")
    assert recorded(dcsnn, folder, tmp_path, rows=":1").input_ids == row_ids(few.inputs[:1])


def test_images_of_the_wrong_size_are_refused_before_they_are_read(dcsnn, tmp_path):
    (tmp_path / "data").mkdir()
    Image.new("RGB", (400, 300)).save(tmp_path / "data/0.jpg")
    (tmp_path / "data/1.jpg").write_bytes(b"unreadable")
    with pytest.raises(lr.InputError, match=r"300, 400\); the network takes"):
        recorded(dcsnn, tmp_path / "data", tmp_path)


def test_a_lack_of_memory_is_not_blamed_on_the_file(few, tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(images, "_opaque", exhausted)
    with pytest.raises(RunError, match="Memory ran out"):
        lr.load_data(write_images(tmp_path, few))

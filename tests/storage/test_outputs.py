"""No command replaces a file that it reads, nor one of another kind unless told to."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lava_reject as lr


@pytest.fixture
def folder(cli, tmp_path):
    cli("record net data.npz -o shards/a.h5 --rows :300")
    cli("record net data.npz -o shards/b.h5 --rows 300:600")
    cli("calibrate shards -o p --coverage 80% --score margin")
    for name in ("set/test/0/a.png", "set/train/0/b.png"):
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(np.zeros((3, 4), np.uint8)).save(name)
    Path("mine.toml").write_text('extends = "fast"')
    Path("labels.csv").write_text("sample,label\n1,1\n")
    Path("mine.net").write_bytes(b"weights")
    Path("link.h5").symlink_to("shards/b.h5")
    Path("linked").mkdir()
    Path("linked/a.h5").symlink_to(shutil.copy("shards/a.h5", tmp_path / "far.h5"))
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_input_is_never_replaced(cli, folder):
    before = contents(folder)
    for line in (
        "evaluate shards --policy p --decisions shards/a.h5",
        "evaluate shards --policy p --report link.h5",
        "evaluate linked --policy p --decisions far.h5",
        "evaluate shards --policy p --labels labels.csv --decisions labels.csv",
        "evaluate shards --policy p --decisions p",
        "calibrate shards -o shards/b.h5 --coverage 80%",
        "calibrate far.h5 --reference shards -o shards/b.h5 --coverage 80%",
        "chain shards shards --policy p -o p --risk 20%",
        "compare shards --report shards/a.h5",
        "explain shards --policy p --sample 1 --data set -o set/test/0/a.png",
        "explain shards --policy p --sample 1 --data set:test -o set/train/0/b.png",
        "record net set:test -o set/test/0/a.png",
        "record net data.npz -o net/network.npz",
        "record net data.npz --target mine.toml -o mine.toml",
        "run net data.npz --policy p --target mine.toml --decisions mine.toml",
        "run net data.npz --policy p --decisions data.npz",
    ):
        assert "is also an input" in cli(f"{line} --overwrite", 2), line
    with pytest.raises(lr.InputError, match="is also an input"):
        lr.evaluate(
            [lr.ProbeLog.open("far.h5"), "link.h5"], "p", decisions="far.h5", overwrite=True
        )
    assert contents(folder) == before


def test_a_file_of_another_kind_is_replaced_only_if_the_user_insists(cli, folder):
    before = contents(folder)
    for line in (
        "record net data.npz -o mine.net",
        "calibrate shards -o far.h5 --coverage 80%",
        "evaluate shards --policy p --decisions labels.csv",
        "evaluate shards --policy p --report mine.toml",
        "explain shards --policy p --sample 1 -o set/test/0/a.png",
        "train dcsnn-mnist mnist:test -o net",
    ):
        assert "--overwrite" in cli(line, 2), line
    assert contents(folder) == before
    Path("report.html").write_text("<h1>Mine</h1>")
    assert "--overwrite" in cli("demo -o .", 2)
    cli("record net data.npz -o mine.net --rows :5 --overwrite")
    assert len(lr.ProbeLog.open("mine.net")) == 5


def test_a_command_replaces_its_own_earlier_output(cli, folder):
    Path("d.csv").touch()
    for line in (
        "record net data.npz -o net/log.h5 --rows :20",
        "calibrate shards -o shards/own.policy --coverage 80% --score margin",
        "evaluate shards --policy p --decisions d.csv --names --report r.html",
        *(
            f"explain shards --policy p --sample 1 -o w.{end}"
            for end in ("png", "jpg", "svg", "pdf")
        ),
    ):
        cli(line)
        cli(line)
    assert "both" in cli("evaluate shards --policy p --decisions x --report x", 2)

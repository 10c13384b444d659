"""`evaluate --labels`: files of a few true labels, as people save them."""

import numpy as np
import pytest
from builders import walk

import lava_reject as lr
from lava_reject.evaluation.labels_file import UNLABELLED, read_labels

NAMES = ("cat", "dog", "Füchsin")


def read(tmp_path, text, names=NAMES):
    (tmp_path / "l.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    files = np.array([f"x/{n}.png" for n in range(2000)], object)
    labels = read_labels(tmp_path / "l.csv", range(5, 2005), names, 3, files)
    return {5 + row: label for row, label in enumerate(labels.tolist()) if label != UNLABELLED}


@pytest.mark.parametrize(
    "text",
    [
        "sample,label\n7,1\n1234,2\n",
        "\ufeffSample;Label\r\n7;1\r\n\r\n1234;2,0\r\n;\r\n",
        'Spot checks, May\n\nlabel\tnote\tsample\n DOG \tok\t7.0\nfüchsin\t\t"1,234"\n\t\t9\n',
        "# sample,label\n7.0e+00,1.0e+00\n# A note\n1.234e+03,2.0e+00\n",
        "file,class\nx/2.png,dog\nx/1229.png,Füchsin\nx/2.png,1\n",
        "sample,label,accepted,confidence,true label\n7,0,1,3.5,1\n8,0,1,3.5,\n1234,0,1,2,2\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == {7: 1, 1234: 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7,1\n8,2\n", "needs a header"),
        ("sample,label\n", "labels no sample"),
        (
            "sample,label\n4,1\n",
            "Line 2: '4' is not one of the log's samples, which are 5 to 2,004",
        ),
        ("sample,label\n1.234,1\n", "'1.234' is not one"),
        ("sample,label\n1,234,1\n", "Line 2 has more cells"),
        ("sample,label\n#REF!,1\n7,1\n", "'#REF!' is not one"),
        ("sample,label\n7,3\n", "'3' is no class"),
        ("sample,label\n7,wolf\n", "'wolf' is no class. The classes are cat, dog"),
        ("sample,label\n7,1\n7,2\n", "Line 3 gives sample 7 a second, different label"),
        ("sample,label,accepted\n7,1,1\n", "the network's own answers"),
        ("sample,label,checked label\n7,1,2\n", "could each hold the truth"),
        ("sample,label,label\n7,1,2\n", "same name"),
        ("sample,label\n7,Füchsin\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, text, message):
    with pytest.raises(lr.InputError, match=message):
        read(tmp_path, text)


def test_numbers_that_could_be_names_or_places_are_not_guessed(tmp_path):
    assert read(tmp_path, "sample,class\n7,2\n", ("1", "2", "3")) == {7: 1}
    with pytest.raises(lr.InputError, match="name the column class"):
        read(tmp_path, "sample,label\n7,2\n", ("1", "2", "3"))


def test_a_few_random_labels_refute_what_the_watch_cannot_see(cli):
    lr.calibrate(lr.ProbeLog.from_arrays(*walk(6000, drift=1.2)), "p", risk="1%", score="margin")
    potentials, labels = walk(5000, seed=1, drift=1.2)
    np.savez("new", potentials=potentials)
    rows = np.random.default_rng(0).permutation(5000)[:150]
    np.savetxt("l.csv", np.c_[rows, labels[rows]], "%d", ",", header="sample,label", comments="")
    clean = cli("evaluate new.npz --policy p --labels l.csv --report r.html --json")
    assert (clean["held_out"], clean["certificate_status"]) == (150, "consistent")
    foreign = {row: "unknown" if n % 8 == 0 else labels[row] for n, row in enumerate(rows)}
    result = lr.evaluate("new.npz", "p", labels=foreign, report="r.html")
    assert (result.certificate_status, result.drift.alarm) == ("refuted", False)

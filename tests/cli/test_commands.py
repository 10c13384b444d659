import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import needs_lava, python

import lava_reject as lr


def test_the_commands_and_their_json(cli, tmp_path):
    recorded = cli("record net data.npz -o log.h5 --rows :2000 --json")
    assert recorded["samples"] == 2000
    assert recorded["seconds"] > 0
    compared = cli("compare log.h5 --budget 30 --json")
    assert (compared["samples"], compared["error"]) == (
        2000,
        pytest.approx(1 - recorded["accuracy"]),
    )
    assert {"aurc", "augrc", "rc_area", "versus_softmax"} <= set(compared["scores"]["auto"])
    calibrated = cli("calibrate log.h5 -o p --risk 5% --early-exit --json")
    assert (calibrated["certified"], calibrated["risk_bound"]) == (True, 0.05)
    assert calibrated["score"] in compared["scores"]
    assert len(calibrated["classes"]) == 3
    cli("record net data.npz -o new.h5 --rows 2000:")
    offline = cli("evaluate new.h5 --policy p --decisions a.csv --json")
    live = cli("run net data.npz --policy p --rows 2000: --target fast --decisions b.csv --json")
    for key in ("samples", "coverage", "risk", "mean_steps"):
        assert live[key] == offline[key]
    assert live["operations_saved"] == pytest.approx(offline["operations_saved"], abs=0.05)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    table = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(table[0]) == [
        "sample",
        "label",
        "accepted",
        "confidence",
        "step",
        "reason",
        "alarm",
    ]
    assert [row["sample"] for row in table] == [str(n) for n in range(2000, 2500)]
    assert np.mean([row["accepted"] == "1" for row in table]) == offline["coverage"]


def test_the_commands_in_words(cli):
    assert "2,500 samples" in cli("record net data.npz -o [b]log.h5")
    assert "triangle" in cli("compare [b]log.h5 --folds 1")
    assert "no promise" in cli("calibrate [b]log.h5 -o p --coverage 0.9 --score margin")
    assert "not the 90% asked for" in cli(
        "calibrate [b]log.h5 -o q --coverage 0.9 --score knn --homogeneity 50"
    )
    assert "Risk: unknown" in cli("evaluate [b]log.h5 --policy p")
    assert "at most 5% of the answers" in cli(
        "calibrate [b]log.h5 -o p --risk 5% --rows :2000 --early-exit"
    )
    assert "synaptic operations" in cli("evaluate [b]log.h5 --policy p")


def test_whole_log_areas_are_those_of_the_curve(cli):
    np.savez("four.npz", potentials=[[[4, 0]], [[3, 0]], [[2, 0]], [[1, 0]]], labels=[0, 1, 0, 1])
    margin = cli("compare four.npz --folds 1 --scores margin --json")["scores"]["margin"]
    assert (margin["aurc"], margin["augrc"]) == pytest.approx((1 / 3, 3 / 16))


def test_not_certifiable_exits_with_1_and_spares_the_old_policy(cli, tmp_path):
    cli("record net data.npz -o log.h5 --rows :100")
    cli("calibrate log.h5 -o p --coverage 90%")
    old = (tmp_path / "p").read_bytes()
    assert "No policy was written" in cli("calibrate log.h5 -o p --risk 0.1%", 1)
    verdict = cli("calibrate log.h5 -o p --risk 0.1% --json", 1)
    assert (verdict["certified"], verdict["risk_bound"], verdict["coverage"]) == (False, None, 0)
    assert (tmp_path / "p").read_bytes() == old


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("record net missing.npz -o x.h5", "missing.npz does not exist"),
        ("record net data.npz -o x.h5 --target loihi", "Did you mean loihi2-sim?"),
        ("record net data.npz -o data.npz", "also an input"),
        ("record net data.npz -o net/network.npz", "also an input"),
        ("record net data.npz -o net", "is a folder"),
        ("record net data.npz -o data.npz/x.h5", "data.npz"),
        ("record dcsnn-mnist data.npz -o x.h5", "takes an image shaped (28, 28)"),
        ("calibrate log.h5 -o p", "either a risk"),
        ("calibrate log.h5 -o p --risk 1", "type 1%"),
        ("calibrate log.h5 -o log.h5 --risk 1%", "also an input"),
        ("calibrate log.h5 -o p --coverage 90% --early-exit", "give a risk"),
        ("compare log.h5 --folds 1 --scores pnorm", "at least 2 folds"),
        ("compare log.h5 --seed -1", "seed must be"),
        ("compare data.npz", "no array named 'potentials'"),
        ("evaluate log.h5 --policy log.h5", "log.h5 is not a policy file"),
        ("reproduce cifar", "The experiments are mnist"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(cli, line, message):
    cli("record net data.npz -o log.h5 --rows :50")
    output = cli(line, 2)
    assert message in output
    assert output.count("\n") == 1


def test_a_lava_target_without_lava_gets_one_line(cli, monkeypatch):
    monkeypatch.setattr(np, "__version__", "2.1.0")
    output = cli("record net data.npz -o log.h5 --target lava-cpu", 2)
    assert "Python 3.10" in output
    assert output.count("\n") == 1


@needs_lava
def test_reproduce(cli, tmp_path):
    output = cli("reproduce mnist -o out --budget 100")
    assert "7.383 (3.253)" in output
    assert "These decisions equal the offline ones" in output
    assert "| triangle |" in (tmp_path / "out/table-3.md").read_text()
    assert [path.read_bytes()[:4] for path in (tmp_path / "out").glob("*.png")] == [b"\x89PNG"] * 2


def test_help_imports_nothing_heavy():
    result = python(
        "import sys, lava_reject.cli; print({'numpy', 'numba', 'h5py'} & set(sys.modules))"
    )
    assert result.stdout == "set()\n"


def test_check(cli, tmp_path):
    result = cli("check net --target oheo-gulch --data data.npz --json")
    assert (result["fits"], result["cores"]) == (True, 2)
    (tmp_path / "small.toml").write_text('extends = "oheo-gulch"\n[limits]\ncores_per_chip = 1')
    assert "FAILURE: Layer 1 takes 1 of the 2 cores" in cli("check net --target small.toml", 1)
    assert "fast equals fast" in cli("check net --target fast --self-test")


def test_drift_chain_and_explain(cli, tmp_path):
    noise = np.random.default_rng(0).random((300, 8, 12)) < 0.3
    np.savez("noise.npz", inputs=noise)
    for line in ("data.npz -o log.h5", "data.npz -o short.h5 --rows :300", "noise.npz -o noise.h5"):
        cli(f"record net {line}")
    cli("calibrate log.h5 -o p --risk 10% --rows 300:")
    quiet, loud = (
        cli("drift short.h5 --policy p --json"),
        cli("drift noise.h5 --policy p --json", 1),
    )
    assert (quiet["alarm"], quiet["at"], loud["alarm"]) == (False, None, True)
    for line in ("evaluate noise.h5", "run net noise.npz --target fast"):
        assert f"sample {loud['at']}, on {loud['sign']}. The certificate no longer" in cli(
            f"{line} --policy p"
        )
        assert not cli(f"{line} --policy p --json")["certificate_applies"]
    assert cli("explain log.h5 --policy p --sample 5 -o a.png --json")["decision"]["reason"] in (
        "confident",
        "unsure",
    )
    assert cli("chain log.h5 log.h5 -o c --risk 10% --json")["certified"]
    assert "went to the fallback" in cli("run net data.npz --policy c --fallback net --target fast")
    assert "needs a fallback" in cli("evaluate log.h5 --policy c", 2)


def test_kernels_compile_once_and_nothing_is_written_into_the_install(tmp_path):
    package = Path(lr.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    before = set(tmp_path.rglob("*"))
    script = """
    import numpy as np
    from lava_reject.network import spikes
    spikes.Spikes.from_frames(np.ones((1, 2, 3), np.uint8))
    print(spikes.__file__, sum(spikes._events.stats.cache_hits.values()))
    """
    environment = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    for hits in ("0", "1"):
        file, found = python(script, cwd=tmp_path, env=environment).stdout.split()
        assert Path(file).is_relative_to(tmp_path) and found == hits
    assert all(
        path.is_relative_to(tmp_path / "cache") for path in set(tmp_path.rglob("*")) - before
    )

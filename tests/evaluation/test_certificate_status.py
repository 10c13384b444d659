"""What `evaluate`, `run` and `drift` say of a certificate, and what they do after an alarm."""

import csv
from pathlib import Path

import numpy as np
import pytest
from builders import needs_lava, toy_task, walk

import lava_reject as lr

arrays = lr.ProbeLog.from_arrays


def rows_of(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def mislabelled(labels, fraction):
    return (labels + (np.random.default_rng(0).random(len(labels)) < fraction)) % 3


@pytest.fixture(scope="module")
def policy():
    return lr.calibrate(arrays(*walk(6000, drift=1.2)), risk="1%", score="margin").policy


def test_labels_refute_a_certificate(cli, policy):
    potentials, labels = walk(5000, seed=1, drift=1.2)
    policy.save("p")
    np.savez("bad", potentials=potentials, labels=mislabelled(labels, 0.1))
    result = cli("evaluate bad.npz --policy p --decisions d.csv --report r.html --json", 1)
    assert (result["certificate_status"], result["certificate_applies"]) == ("refuted", False)
    assert not result["drift"]["alarm"]
    at = result["audit"]["at"]
    assert [row["alarm"] for row in rows_of("d.csv")] == [""] * (at + 1) + ["refuted"] * (4999 - at)
    assert "Certificate: refuted" in Path("r.html").read_text()
    said = cli("evaluate bad.npz --policy p --decisions d.csv --reject-after-alarm", 1)
    assert "Certificate: refuted" in said and "calibrate on those" in said
    later = rows_of("d.csv")[at + 1 :]
    assert {(row["accepted"], row["reason"]) for row in later} == {
        ("0", "after-alarm"),
        ("0", "unsure"),
    }


def test_the_status_claims_only_what_was_checked(cli, policy):
    potentials, labels = walk(1000, seed=1, drift=1.2)
    for rows, truth, status in ((1000, labels, "consistent"), (40, labels[:40], "unchecked")):
        result = lr.evaluate(arrays(potentials[:rows], truth), policy)
        assert (result.certificate_status, result.certificate_applies) == (status, rows > 40)
    assert lr.evaluate(arrays(*walk(6000, drift=1.2)), policy).certificate_status == "unchecked"
    assert lr.evaluate(arrays(*walk(500, drift=0.5)), policy).certificate_status == "refuted"
    assert lr.evaluate(arrays(walk(500, drift=0.5)[0]), policy).certificate_status == "drifted"
    policy.save("p")
    np.savez("blind", potentials=potentials)
    assert "cannot see labels that change" in cli("evaluate blind.npz --policy p")
    plain = lr.calibrate(arrays(potentials), coverage=0.9).policy
    assert lr.evaluate(arrays(potentials, labels), plain).certificate_status is None


@pytest.mark.parametrize(("groups", "watched"), [(np.full(5000, -1), 1), (np.arange(5000) % 50, 0)])
def test_groups_that_cannot_be_watched_leave_it_unchecked_or_refuted(cli, groups, watched):
    lr.calibrate(arrays(*walk(3000), groups=np.arange(3000) // 2), "p", risk="5%", score="margin")
    potentials, labels = walk(5000, seed=1)
    np.savez("blind", potentials=potentials, groups=groups)
    np.savez("bad", potentials=potentials, groups=groups, labels=mislabelled(labels, 0.5))
    assert cli("evaluate bad.npz --policy p --json", 1)["certificate_status"] == "refuted"
    result = cli("evaluate blind.npz --policy p --json")
    assert (result["certificate_status"], result["watched_samples"]) == ("unchecked", watched)
    assert f"{watched} of 5,000 samples were watched" in cli("evaluate blind.npz --policy p")
    assert cli("drift blind.npz --policy p").startswith(f"Unchecked: only {watched} of 5,000")


@pytest.mark.parametrize("target", ["fast", pytest.param("lava-cpu", marks=needs_lava)])
def test_a_run_is_audited_as_its_log_is(cli, target):
    cli("record net data.npz -o log.h5")
    cli("calibrate log.h5 -o p --risk 5% --score margin")
    data = toy_task(200, seed=1)[1]
    np.savez("bad", inputs=data.inputs, labels=mislabelled(data.labels, 0.3))
    cli("record net bad.npz -o bad.h5 --rows 20:")
    options = "--policy p --reject-after-alarm --json --decisions"
    offline = cli(f"evaluate bad.h5 {options} a.csv", 1)
    live = cli(f"run net bad.npz --rows 20: --target {target} {options} b.csv", 1)
    assert live["audit"] == offline["audit"] and live["audit"]["at"] > 20
    assert rows_of("a.csv") == rows_of("b.csv")


def spike_log(rows, seed, labelled=True):
    """Three jittered spikes in 16 steps, mostly of the true class."""
    random = np.random.default_rng(seed)
    labels, spikes = random.integers(4, size=rows), np.zeros((rows, 16, 4), int)
    for centre in (3, 8, 12):
        steps = np.clip(np.rint(random.normal(centre, 1, rows)), 0, 15).astype(int)
        neurons = np.where(random.random(rows) < 0.9, labels, random.integers(4, size=rows))
        spikes[np.arange(rows), steps, neurons] += 1
    return arrays(spikes=spikes, labels=labels if labelled else None)


@pytest.mark.parametrize("decaying", [False, True])
def test_traces_that_recur_by_chance_raise_no_false_alarm(decaying):
    def log(rows, seed, labelled=True):
        counts = spike_log(rows, seed).read().potentials
        traces = 0.3 * counts.cumsum(axis=1) if decaying else counts
        return arrays(traces, spike_log(rows, seed).labels if labelled else None)

    result = lr.calibrate(log(5000, 0), risk="10%", score="fused")
    assert (result.left_out > 0) == decaying  # Fractions that recur are taken for copies.
    streams = [lr.evaluate(log(3000, seed, seed % 2), result.policy) for seed in range(1, 21)]
    assert {one.certificate_status for one in streams} == {"consistent"}


def test_copies_in_a_stream_neither_alarm_nor_refute(policy):
    for seed in range(1, 6):
        potentials, labels = (part.repeat(8, axis=0) for part in walk(600, seed=seed, drift=1.2))
        result = lr.evaluate(arrays(potentials, labels), policy)
        assert (result.certificate_status, result.watched_samples) == ("consistent", 600)


def test_frames_that_are_held_for_a_while_count_once_but_a_frozen_one_shows(policy):
    for seed in range(1, 6):
        held = np.arange(600).repeat(np.random.default_rng(seed).integers(1, 11, 600))
        result = lr.evaluate(arrays(*(a[held] for a in walk(600, seed=seed, drift=1.2))), policy)
        assert (result.certificate_status, result.watched_samples) == ("consistent", 600)
    seen = walk(6000, drift=1.2)[0]
    worst = np.full(4000, policy.decide(seen).confidence.argmin())
    frozen = np.r_[walk(200, seed=1, drift=1.2)[0], seen[worst]]
    assert lr.evaluate(arrays(frozen), policy).certificate_status == "drifted"


def test_a_few_hard_groups_do_not_refute_a_true_certificate(policy):
    for seed in range(1, 11):
        potentials, labels = walk(5000, seed=seed, drift=2)
        groups = np.arange(5000) // 50
        hard = np.random.default_rng(seed).random(100)[groups] < 0.03
        log = arrays(potentials, np.where(hard, mislabelled(labels, 0.25), labels), groups=groups)
        assert not lr.evaluate(log, policy).audit.refuted


def test_errors_that_are_many_but_too_few_to_refute_are_not_called_consistent(policy):
    potentials, labels = walk(1000, seed=1, drift=1.2)
    made = policy.decide(potentials)
    rows = np.flatnonzero(made.accepted & (made.label == labels))[:31]
    checks = {row: (labels[row] + (n in (10, 20, 30))) % 3 for n, row in enumerate(rows)}
    result = lr.evaluate(arrays(potentials), policy, labels=checks)
    assert (result.audit.errors, result.certificate_status) == (3, "unchecked")


def test_a_common_input_that_takes_over_raises_an_alarm():
    def log(seed, blank):
        potentials, labels = walk(3000, seed=seed)
        potentials[np.random.default_rng(seed).random(3000) < blank] = 0
        return arrays(potentials, labels)

    policy = lr.calibrate(log(0, 0.05), risk="10%", score="margin").policy
    assert [lr.drift(log(1, blank), policy).alarm for blank in (0.05, 0.4)] == [False, True]


def test_a_folder_has_no_order_in_time(dcsnn, digits, mnist_log, tmp_path):
    from PIL import Image

    known, new = np.split(np.random.default_rng(0).permutation(10_000), [8500])
    policy = lr.calibrate(mnist_log, risk="2%", rows=known, score="margin").policy
    ease = policy.decide(mnist_log).confidence
    for number, row in enumerate(new[np.argsort(-ease[new])]):  # File names rise with difficulty.
        (folder := tmp_path / "digits" / str(digits.labels[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(digits.inputs[row]).save(folder / f"{number}.png")
    log = lr.record(dcsnn, tmp_path / "digits", tmp_path / "l.h5").log
    for result in (
        lr.evaluate(log, policy),
        lr.run(dcsnn, tmp_path / "digits", policy, target="fast"),
    ):
        assert (result.certificate_status, result.in_order) == ("consistent", False)


def test_rows_sorted_by_class_have_none_either_but_a_real_change_is_still_found(tmp_path):
    def log(seed, drift=0.8):
        potentials, labels = walk(3000, seed=seed, drift=drift)
        potentials[labels == 0] *= 3
        return arrays(potentials[labels.argsort()], np.sort(labels))

    policy = lr.calibrate(log(0), coverage=0.8, score="margin").policy
    assert not lr.drift(log(1), policy).alarm
    checks = {row: log(1).labels[row] for row in range(0, 3000, 30)}
    assert not lr.evaluate(arrays(log(1).read().potentials), policy, labels=checks).drift.alarm
    assert not lr.drift([log(1), log(2)], policy).alarm
    lr.evaluate(log(1, 0.4), policy, decisions=tmp_path / "d.csv", reject_after_alarm=True)
    assert {(r["alarm"], r["accepted"]) for r in rows_of(tmp_path / "d.csv")} == {("drifted", "0")}


def test_a_new_mix_of_classes_can_raise_an_alarm_without_errors_as_the_manual_says():
    potentials, labels = walk(6000, drift=1.2)
    scale = np.where(labels == 0, 0.4, 1)[:, None, None]  # Class 0 is as easy, but less confident.
    policy = lr.calibrate(arrays(potentials * scale, labels), risk="5%", score="margin").policy
    potentials, labels = walk(3000, seed=1, drift=1.2)
    chosen = (labels == 0) & (potentials[:, -1].argmax(axis=1) == 0)
    result = lr.evaluate(arrays(0.4 * potentials[chosen], labels[chosen]), policy)
    assert (result.risk, result.certificate_status) == (0, "drifted")
    manual = (Path(__file__).parents[2] / "docs/drift.md").read_text()
    assert "mix of classes" in manual and "easier raises no alarm" not in manual

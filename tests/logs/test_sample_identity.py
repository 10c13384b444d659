"""Rows that are not new evidence: copies, overlaps with the reference, shared groups."""

import numpy as np
import pytest
from builders import log_with, toy_task, walk

import lava_reject as lr

arrays = lr.ProbeLog.from_arrays


def hard(samples, seed=0):
    """A third is wrong, and the features tell samples apart but say nothing of their class."""
    potentials, labels = walk(samples, seed=seed, drift=0.4)
    return potentials, labels, np.random.default_rng(seed).normal(size=(samples, 8))


@pytest.mark.parametrize("features", [True, False])
def test_an_oversampled_log_certifies_no_more_than_its_distinct_rows(features):
    parts, rows = hard(500)[: 2 + features], np.tile(np.arange(500), 8)
    with pytest.raises(lr.NotCertifiableError, match="3,500 rows repeat others"):
        lr.calibrate(arrays(*(part[rows] for part in parts)), risk=0.01)


def test_copies_of_right_rows_are_no_evidence():
    with pytest.raises(lr.NotCertifiableError, match="20 rows are too few"):
        lr.calibrate(log_with(np.tile(np.arange(20) + 0.5, 50), np.zeros(1000)), risk=0.05)


def test_coarse_traces_that_look_alike_are_separate_samples():
    assert lr.calibrate(log_with(np.arange(1000) % 3 + 1, np.zeros(1000)), risk=0.05).left_out == 0


def test_a_common_input_that_is_answered_wrongly_keeps_its_weight():
    common = np.arange(4000) % 20 == 0
    margins = np.where(common, 5000, np.arange(4000))
    stored = {"potentials": np.column_stack([margins + 1, 0 * margins]), "labels": common}
    for seed in range(5):
        with pytest.raises(lr.NotCertifiableError):
            lr.calibrate(lr.ProbeLog({**stored, "input_ids": margins}, {}), risk=0.01, seed=seed)


def test_features_recognise_rows_whose_outputs_tie():
    potentials, labels, features = hard(2000)
    counts = np.eye(3)[potentials[:, -1].argmax(axis=1)]
    log, reference = (
        arrays(counts, labels, features),
        arrays(counts[:1500], labels[:1500], features[:1500]),
    )
    result = lr.calibrate(log, coverage=0.5, reference=reference)
    assert result.left_out == 1500
    assert (
        lr.evaluate(arrays(counts[-300:], labels[-300:], features[-300:]), result.policy).held_out
        == 0
    )


def test_a_recorded_log_and_its_arrays_recognise_each_other(tmp_path):
    network, data = toy_task(1000)
    log = lr.ProbeLog.open(lr.record(network, data, tmp_path / "log.h5").log)
    traces = log.read(slice(600))
    copy = arrays(traces.potentials, data.labels[:600], traces.features)
    assert lr.calibrate(log, coverage=0.5, reference=copy).left_out == 600
    assert lr.evaluate(copy, lr.calibrate(log, coverage=0.5, score="margin").policy).held_out == 0
    policy = lr.calibrate(copy, coverage=0.5).policy
    assert (
        lr.evaluate(log, policy).held_out
        == lr.run(network, data, policy, target="fast").held_out
        == 400
    )


def test_a_group_is_seen_once_any_of_its_rows_is():
    def subjects(seed, first, stop):
        names = np.array([f"subject {n}" for n in np.arange(600) % (stop - first) + first])
        return arrays(*hard(600, seed), groups=names)

    result = lr.calibrate(subjects(0, 10, 30), coverage=0.5, reference=subjects(1, 0, 20))
    assert result.left_out == 300
    assert lr.evaluate(subjects(2, 25, 35), result.policy).held_out == 300
    with pytest.raises(lr.InputError, match="renumber"):
        lr.calibrate(subjects(0, 0, 20), coverage=0.5, reference=subjects(1, 0, 20))


@pytest.mark.parametrize("seed", range(3))
def test_uneven_groups_are_named_as_the_obstacle(seed):
    log = log_with(np.arange(1500), np.zeros(1500), groups=np.maximum(np.arange(1500), 149))
    with pytest.raises(lr.NotCertifiableError, match="the largest, of 150 rows"):
        lr.calibrate(log, risk=0.05, seed=seed)


def test_rows_may_be_a_mask_but_not_empty():
    log = arrays(*walk())
    assert (
        lr.calibrate(log, coverage=0.9, score="margin", rows=np.arange(600) < 400).checking_rows
        == 400
    )
    with pytest.raises(lr.InputError, match="selects nothing"):
        lr.calibrate(log, coverage=0.9, rows=np.zeros(600, bool))

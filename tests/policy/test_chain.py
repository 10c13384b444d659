"""The chain of command."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from builders import needs_lava, toy_task
from worlds import ChainWorld

import lava_reject as lr
from lava_reject.network import Dense, Layer, Network


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """A network that sees only half of the lines, and one that counts all of them."""
    folder, (toy, data) = tmp_path_factory.mktemp("chain"), toy_task(6000)
    hidden = replace(
        toy.layers[0], synapse=Dense(toy.layers[0].synapse.weights * (np.arange(12) < 6))
    )
    first = replace(toy, layers=(hidden, toy.layers[1]))
    second = Network((12,), [Layer(Dense(np.arange(12) % 3 == np.arange(3)[:, None]))], 8)
    logs = [lr.record(net, data, folder / f"{n}.h5").log for n, net in enumerate((first, second))]
    return first, second, data, logs


def counting(inputs):
    counts = inputs.reshape(len(inputs), -1, 3).sum(axis=1)
    return counts.argmax(axis=1), np.ptp(np.sort(counts)[:, 1:], axis=1)


def test_the_chain_keeps_its_promise_where_two_certificates_do_not():
    world = ChainWorld.of()
    (coverage, risk), (_, apart) = np.array(
        [world.trial(3000, seed) for seed in range(100)]
    ).transpose(1, 2, 0)
    assert (risk > 0.05).sum() <= 9
    assert coverage.mean() > 0.5
    assert (apart > 0.05).sum() > 70


def test_the_certificate_counts_the_chains_own_decisions(stages, tmp_path):
    *_, logs = stages
    result = lr.chain(*logs, tmp_path / "c", risk="3%", rows=":5000")
    proof = lr.Chain.load(tmp_path / "c").certificate
    assert proof.accepted == round(result.coverage * proof.rows)
    assert proof.errors == round(result.risk * proof.accepted)
    assert result.coverage > lr.calibrate(logs[0], risk="3%", rows=":5000").coverage + 0.05
    held = lr.evaluate(logs[0], tmp_path / "c", fallback=logs[1], decisions=tmp_path / "d.csv")
    with (tmp_path / "d.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (held.held_out, held.risk_bound) == (1000, 0.03)
    assert 0.1 < held.chain.passed_on == np.mean([row["stage"] == "2" for row in rows]) < 0.9
    assert all(row["accepted"] == "1" for row in rows if row["stage"] == "1")
    assert held.mean_steps == pytest.approx(8 + 8 * held.chain.passed_on)
    assert held.chain.operations > held.chain.passed_on * held.chain.operations_of_fallback_alone


@pytest.mark.parametrize("target", ["fast", pytest.param("lava-cpu", marks=needs_lava)])
def test_a_run_gives_the_offline_decisions(stages, target):
    first, second, data, logs = stages
    chain = lr.chain(*logs, risk="3%").policy
    live = lr.run(first, data, chain, fallback=second, target=target, rows="100:400")
    assert live.decisions == lr.evaluate(logs[0], chain, fallback=logs[1]).decisions.take(
        slice(100, 400)
    )


@pytest.mark.parametrize("function", [counting, lambda inputs: counting(inputs)[0]])
def test_a_function_sees_only_what_the_first_stage_rejects(stages, tmp_path, function):
    first, _, data, logs = stages
    assert lr.chain(logs[0], function, tmp_path / "c", risk="5%", data=data).coverage > 0.7
    seen = []
    live = lr.run(
        first,
        data,
        tmp_path / "c",
        target="fast",
        fallback=lambda x: seen.append(len(x)) or function(x),
    )
    assert sum(seen) == round(live.chain.passed_on * len(data)) < len(data)
    assert (
        live.decisions
        == lr.evaluate(logs[0], tmp_path / "c", fallback=function, data=data).decisions
    )
    with pytest.raises(lr.InputError, match="needs a fallback: the Python function"):
        lr.evaluate(logs[0], tmp_path / "c", fallback=logs[1])


def test_given_policies_lend_their_scores_but_not_their_rows(stages):
    *_, logs = stages
    first, second = (
        lr.calibrate(log, risk="5%", rows=rows).policy
        for log, rows in zip(logs, (":1000", "500:2000"), strict=True)
    )
    result = lr.chain(*logs, risk="3%", policy=first, fallback_policy=second)
    assert result.checking_rows == 2400
    assert result.policy.second.score is second.score
    assert lr.evaluate(logs[0], result.policy, fallback=logs[1]).held_out == 0


def test_mistakes_are_named(stages, tmp_path):
    _, second, data, logs = stages
    other = lr.record(
        second, lr.Dataset(data.inputs[::-1], data.labels[::-1]), tmp_path / "l.h5"
    ).log
    with pytest.raises(lr.InputError, match="must hold the same samples"):
        lr.chain(logs[0], other, risk="3%")
    with pytest.raises(lr.InputError, match=r"must return labels.*Label 7"):
        lr.chain(logs[0], lambda inputs: np.full(len(inputs), 7), risk="3%", data=data)
    with pytest.raises(lr.InputError, match="this one is plain"):
        lr.evaluate(logs[0], lr.calibrate(logs[0], coverage=0.5).policy, fallback=logs[1])
    with pytest.raises(lr.NotCertifiableError):
        lr.chain(*logs, tmp_path / "c", risk="0.1%", rows=":300")
    assert not (tmp_path / "c").exists()

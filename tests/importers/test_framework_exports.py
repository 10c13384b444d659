"""Each framework's export runs as that framework ran it, or the command stops."""

from pathlib import Path

import nir
import numpy as np
import pytest
from builders import needs
from framework_models import FRAMEWORKS, own_labels, rate_coded, trained
from nir_exports import exported, full, graph

import lava_reject as lr

EXPORTS = Path(__file__).with_name("exports")
DIGITS = EXPORTS / "digits.npz"
RELEASED = Path(__file__).parents[1] / "formats/v2"


def labels_of(source, data, folder, **options):
    return (
        lr.ProbeLog.open(lr.record(source, data, folder / "l.h5", **options).log).read().predicted
    )


@pytest.mark.parametrize("framework", [pytest.param(f, marks=needs(f)) for f in FRAMEWORKS])
def test_a_tutorials_network_keeps_its_labels(framework, tmp_path):
    model, data = trained(framework), rate_coded(5000, 10_000)
    own, built = own_labels(framework, model, data.inputs), exported(framework, model)
    floats = labels_of(built, data, tmp_path, framework=framework, target="float")
    assert (floats == own).mean() >= 0.99
    integers = labels_of(built, data, tmp_path, framework=framework)
    single = labels_of(built, data, tmp_path, framework=framework, target="float", spikes="one")
    whole, capped, rounded = ((found == data.labels).mean() for found in (own, single, integers))
    print(
        f"{framework}: {whole:.2%}; {capped:.2%} with one spike a step; {rounded:.2%} as integers"
    )
    assert capped - rounded <= 0.005
    assert whole - rounded <= (0.02 if framework in ("sinabs", "rockpool") else 0.01)  # Bursts.


@needs("snntorch")
def test_snntorchs_synaptic_neuron_loses_a_step_to_its_reset(tmp_path):
    import snntorch as snn
    import torch
    from snntorch.export_nir import export_to_nir

    torch.manual_seed(0)
    each = (torch.full((10,), value) for value in (0.6, 0.9, 0.5))
    neurons = snn.Synaptic(*each, init_hidden=True, reset_mechanism="zero")
    model = torch.nn.Sequential(torch.nn.Linear(49, 10), neurons)
    frames = torch.tensor(lr.load_data(DIGITS).inputs).float()
    own = sum(model(frame) for frame in frames.unbind(1)).detach().numpy()
    built, options = export_to_nir(model, frames[0, 0]), {"framework": "snntorch", "reset": "zero"}
    log = lr.record(built, DIGITS, tmp_path / "l.h5", target="float", **options).log
    assert own.max() > 3
    assert (lr.ProbeLog.open(log).read().spike_counts[:, -1] == own).mean() > 0.999


@pytest.mark.parametrize("file", sorted(EXPORTS.glob("*.nir")), ids=lambda file: file.stem)
def test_other_versions_of_exporters(file, tmp_path):
    own, framework = np.load(EXPORTS / "labels.npz")[file.stem], file.stem.split("-")[0]
    truth = lr.load_data(DIGITS).labels
    floats = labels_of(file, DIGITS, tmp_path, framework=framework, target="float")
    assert (floats == own).mean() >= 0.99
    integers = labels_of(file, DIGITS, tmp_path, framework=framework)
    assert (integers == truth).mean() >= (own == truth).mean() - 0.02
    try:
        assert (labels_of(file, DIGITS, tmp_path, target="float") == own).mean() >= 0.97
    except lr.InputError as error:
        assert f"--framework {framework}" in str(error)


def test_norse_with_and_without_its_step_in_the_time_constants():
    def network(scale):
        taus = {"tau_syn": 5e-3 * scale, "tau_mem": 1e-2 * scale}
        neurons = full(3, nir.CubaLIF, **taus, r=1, v_leak=0, v_threshold=1)
        return lr.load_network(graph([3], nir.Linear(np.eye(3)), neurons), framework="norse")

    assert network(1).fingerprint == network(1e-3).fingerprint
    assert (network(1).layers[0].neuron.du, network(1).layers[0].neuron.dv) == (818, 410)


@pytest.mark.parametrize(
    ("name", "accuracy", "options"),
    [
        ("rockpool-lif", 0.875, {"framework": "rockpool", "spikes": "one"}),
        ("norse-lif", 0.835, {"framework": "norse"}),
        ("sinabs-lif", 0.867, {"framework": "sinabs", "reset": "zero", "spikes": "one"}),
        ("snntorch-learned-beta", 0.878, {"framework": "snntorch", "reset": "zero"}),
        ("snntorch-population", 0.877, {"framework": "snntorch", "reset": "zero", "classes": 10}),
        ("spikingjelly-if", 0.878, {"framework": "spikingjelly"}),
    ],
)
def test_outside_exports_keep_their_accuracy(name, accuracy, options, shared, tmp_path):
    folder = shared / "networks/exports"
    given = folder / f"{name}.nir", folder / "digits.npz", tmp_path / "l.h5"
    assert lr.record(*given, target="float", **options).accuracy == pytest.approx(
        accuracy, abs=2e-3
    )
    assert lr.record(*given, **options).accuracy == pytest.approx(accuracy, abs=0.01)
    try:
        assert lr.record(*given).accuracy == pytest.approx(accuracy, abs=0.01)
    except lr.InputError as error:
        option = "--classes 10" if "classes" in options else f"--framework {options['framework']}"
        assert option in str(error)


def test_no_entry_point_guesses_the_reset(cli):
    file, table = EXPORTS / "snntorch-0.9.nir", r"(?s)--reset zero.*\n.*--reset subtract"
    inputs = lr.Dataset(lr.load_data(DIGITS).inputs)
    for call in (
        lambda: lr.load_network(file),
        lambda: lr.check(file, "fast"),
        lambda: lr.open_backend(file),
        lambda: lr.record(file, inputs, "l.h5"),
    ):
        with pytest.raises(lr.InputError, match=table):
            call()
    assert "% right" in cli(f"record {file} {DIGITS} -o l.h5", 2)
    assert not list(Path().glob("l.*"))
    said = cli(f"record {file} {DIGITS} -o l.h5 --reset subtract")
    assert "read with --framework snntorch --reset subtract" in said
    assert "only for a NIR file" in cli("record net data.npz -o l.h5 --framework norse", 2)
    assert "only for a NIR file" in cli("record net data.npz -o l.h5 --target float", 2)


@pytest.mark.parametrize("target", ["fast", "float"])
def test_a_policy_keeps_its_reading_and_its_target(target, tmp_path):
    file, options = EXPORTS / "spyx-1.0.nir", {"framework": "spyx", "target": target}
    log = lr.record(file, DIGITS, tmp_path / "l.h5", rows=":250", **options).log
    new = lr.record(file, DIGITS, tmp_path / "new.h5", rows="250:", **options).log
    lr.calibrate(log, risk=0.4, score="margin", output=tmp_path / "p.policy")
    policy, where = tmp_path / "p.policy", {"target": "fast"} if target == "fast" else {}
    offline = lr.evaluate(new, policy).decisions
    live = lr.run(file, DIGITS, policy, rows="250:", **where).decisions
    with lr.open_backend(file, policy=policy) as backend:
        fed = backend.decide(lr.load_data(DIGITS).inputs[250:], lr.Policy.load(policy).decider())
    assert np.array_equal(live.confidence, offline.confidence)
    assert np.array_equal(fed.confidence, offline.confidence)
    other = {"fast": "float", "float": "loihi2-sim"}[target]
    with pytest.raises(lr.InputError, match=r"floats, not integers|made on the target float"):
        lr.run(file, DIGITS, policy, target=other)


def test_a_policy_finds_the_reading_of_a_network_that_was_loaded_first(tmp_path):
    file = EXPORTS / "snntorch-0.9.nir"
    network = lr.load_network(file, framework="snntorch", steps=12)
    log = lr.record(network, DIGITS, tmp_path / "l.h5", rows=":250").log
    lr.calibrate(log, risk=0.4, score="margin", output=tmp_path / "p.policy")
    with lr.open_backend(file, policy=tmp_path / "p.policy") as backend:
        assert backend.spec.fingerprint == network.fingerprint


def test_a_released_policy_runs_as_it_did():
    policy = lr.Policy.load(RELEASED / "nir.policy")
    stored = np.genfromtxt(RELEASED / "nir-decisions.csv", delimiter=",", names=True)
    result = lr.run(RELEASED / "toy.nir", DIGITS, policy, target="fast", rows="250:")
    assert policy.spec.setup.framework == "plain"
    for name in ("label", "accepted", "step", "confidence"):
        assert getattr(result.decisions, name) * 1.0 == pytest.approx(stored[name], rel=1e-4)


@pytest.mark.parametrize("labelled", [True, False])
def test_record_stops_where_the_integers_cost_too_much(labelled, tmp_path):
    counts = np.random.default_rng(0).permuted(np.tile([2, 3, 4], (60, 1)), axis=1)
    data = lr.Dataset(np.repeat(counts[:, None], 5, 1), counts.argmax(1) if labelled else None)
    neurons = full(3, nir.IF, r=1, v_threshold=1)
    given = graph([3], nir.Linear(np.eye(3)), neurons), data, tmp_path / "l.h5"
    message = "node '1' does without spiking several times.*--target float.*--accept-loss"
    with pytest.raises(lr.InputError, match=message):
        lr.record(*given, framework="sinabs")
    assert not list(tmp_path.iterdir())
    assert lr.record(*given, framework="sinabs", accept_loss=True).quantisation.agreement < 0.5
    floats = labels_of(*given[:2], tmp_path, framework="sinabs", target="float")
    assert np.array_equal(floats, counts.argmax(1))


def test_early_exit_on_float_decides_as_it_does_offline(shared, tmp_path):
    folder, policy = shared / "networks/exports", tmp_path / "p.policy"
    given = folder / "norse-lif.nir", folder / "digits.npz"
    log = lr.record(*given, tmp_path / "l.h5", rows=":900", target="float").log
    new = lr.record(*given, tmp_path / "new.h5", rows="900:", target="float").log
    lr.calibrate(log, risk=0.2, score="margin", early_exit=True, output=policy)
    live, offline = lr.run(*given, policy, rows="900:"), lr.evaluate(new, policy)
    assert live.decisions.step.mean() < 18
    for name in ("label", "accepted", "step"):
        assert np.array_equal(getattr(live.decisions, name), getattr(offline.decisions, name))

"""A user's PyTorch model gives its own labels, and the same decisions live as offline."""

import h5py
import numpy as np
import pytest
from builders import python
from framework_models import FRAMEWORKS, STEPS, own_labels, rate_coded, trained

import lava_reject as lr

torch = pytest.importorskip("torch")
styles = pytest.importorskip("torch_styles")
pytestmark = pytest.mark.filterwarnings("ignore:The model gives potentials")
INPUTS = torch.rand(300, 40, generator=torch.Generator().manual_seed(0)) ** 3
Loader, Tensors = torch.utils.data.DataLoader, torch.utils.data.TensorDataset


def traces_of(network, inputs=INPUTS):
    with lr.open_backend(network) as backend:
        return backend.run(inputs)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_labels_are_the_models_own_and_live_equals_offline(framework, tmp_path):
    model, known, new = trained(framework), rate_coded(5000, 6500), rate_coded(7000, 7300)
    network = lr.from_torch(model, steps=STEPS)
    log = lr.record(network, new, tmp_path / "new.h5")
    own = own_labels(framework, model, new.inputs)
    assert np.array_equal(traces_of(network, new.inputs).predicted, own)
    assert log.accuracy == (own == new.labels).mean() > 0.8
    known = lr.record(network, known, tmp_path / "known.h5").log
    policy = lr.calibrate(known, risk="15%", score="margin", early_exit=True).policy
    live, offline = lr.run(network, new, policy).decisions, lr.evaluate(log.log, policy).decisions
    for name in ("label", "step", "reason", "confidence"):
        assert np.array_equal(getattr(live, name), getattr(offline, name))
    assert live.step.mean() < STEPS - 2


@pytest.mark.parametrize("style", [*styles.STYLES, "random encoder"])
def test_each_style_gives_its_own_labels_and_drops_decided_rows(style):
    make, scores = styles.STYLES.get(style, (styles.rate_coding, None))
    model = styles.made(make)
    backend = lr.open_backend(lr.from_torch(model, styles.STEPS))
    whole = backend.run(INPUTS)
    assert len(set(whole.predicted)) > 1
    if scores:
        assert np.array_equal(whole.predicted, scores(model, INPUTS).argmax(1))
    assert np.array_equal(backend.run(INPUTS[7:8]).potentials, whole.potentials[7:8])
    sizes, rows = [], np.arange(256)
    first = next(part for part in model.modules() if not list(part.children()) and part._parameters)
    first.register_forward_hook(lambda _, given, output: sizes.append(given[0].numel() // 40))
    with backend:
        batch = backend.start(INPUTS[:256].numpy())
        for step in range(styles.STEPS):
            batch.advance(rows := rows[1::2] if step in (2, 4) else rows, step)
    assert np.array_equal(batch.traces.potentials[rows], whole.potentials[rows])
    assert np.array_equal(batch.traces.features[rows], whole.features[rows])
    assert sizes[-1] < 256


def test_the_model_is_left_as_it_was_and_the_fingerprint_follows_its_parameters():
    model = styles.made(styles.rate_coding)
    network = lr.from_torch(model, styles.STEPS)
    fresh = traces_of(network).spec.fingerprint
    model(INPUTS)
    state, random = model.lif1.mem, torch.get_rng_state()
    assert traces_of(network).spec.fingerprint == fresh
    assert model.lif1.mem is state and torch.equal(random, torch.get_rng_state())
    assert all(m.training and not m._forward_hooks for m in model.modules())
    marks = {fresh}
    for tensor in (model.fc1.weight.data, model.lif1.beta):
        tensor *= 0.99
        marks.add(traces_of(network).spec.fingerprint)
    assert len(marks) == 3


def test_layers_that_forget_between_calls_get_whole_sequences():
    model = styles.made(styles.forgetful)
    frames = INPUTS[:, None].expand(-1, styles.STEPS, -1)
    own = model(frames).sum(1).detach()
    traces = traces_of(lr.from_torch(model, styles.STEPS), frames)
    assert own.any() and np.array_equal(traces.potentials[:, -1], own)


def test_a_log_keeps_many_spikes_a_step(tmp_path):
    network = lr.from_torch(styles.made(styles.STYLES["sinabs squeezed"][0]), styles.STEPS)
    log = lr.record(network, lr.Dataset(50 * INPUTS.numpy()), tmp_path / "a.h5").log
    with h5py.File(log) as file:
        assert file["spike_counts"][:].max() > 255


def test_a_population_code_is_grouped():
    model = styles.made(styles.Looping)
    own = model(INPUTS)[0].sum(0).reshape(-1, 3, 2).sum(2).argmax(1)
    assert np.array_equal(traces_of(lr.from_torch(model, styles.STEPS, classes=3)).predicted, own)


def test_what_cannot_be_driven_is_refused():
    plain, looping = torch.nn.Linear(40, 6), styles.made(styles.Looping)
    for network, message in (
        (lr.from_torch(plain, 4), "step= and reset="),
        (lr.from_torch(plain, 4, step=plain), "readout="),
        (lr.from_torch(looping, 5), "8 steps"),
        (lr.from_torch(plain, 1, step=lambda x: plain(x - x.mean(0))), "rest of its batch"),
    ):
        with pytest.raises(lr.InputError, match=message):
            traces_of(network)
    with pytest.raises(lr.InputError, match="Export it to NIR"):
        lr.check(lr.from_torch(looping, 8), "oheo-gulch")
    own = plain(INPUTS).argmax(1)
    assert np.array_equal(traces_of(lr.from_torch(plain, 1, step=plain)).predicted, own)


class Jittered(Tensors):
    def __getitem__(self, row):
        frames, label = super().__getitem__(row)
        return (frames + torch.rand(40) / 9).expand(4 + row % 5, 40).numpy().copy(), int(label)


def test_loaders_give_every_row_once_and_always_the_same(tmp_path):
    tonic = pytest.importorskip("tonic")
    network = lr.from_torch(styles.made(styles.STYLES["spikingjelly m"][0]), styles.STEPS)
    data = Jittered(INPUTS, torch.arange(300) % 6)
    pad = tonic.collation.PadTensors(batch_first=False)
    logs = [
        lr.ProbeLog.open(lr.record(network, source, tmp_path / f"{number}.h5").log)
        for number, source in enumerate(
            [data, Loader(data, 64, True, collate_fn=pad, drop_last=True)]
        )
    ]
    assert np.array_equal(logs[0].input_ids, logs[1].input_ids)
    assert np.array_equal(logs[1].labels, np.arange(300) % 6)


def test_a_factory_on_the_command_line_and_a_chain_and_an_explanation(cli, tmp_path):
    (tmp_path / "model.py").write_text(
        "from framework_models import trained\ndef make():\n    return trained('snntorch')"
    )
    data = rate_coded(5000, 6200)
    np.savez("spikes.npz", inputs=data.inputs, labels=data.labels)
    assert cli("record model.py:make spikes.npz --steps 20 -o a.h5 --json")["accuracy"] > 0.85
    assert "also an input" in cli("record model.py:make spikes.npz -o model.py --overwrite", 2)
    second = lr.from_torch(trained("spikingjelly"), STEPS)
    chain = lr.chain("a.h5", lr.record(second, data, "b.h5").log, risk="15%").policy
    loader = Loader(Tensors(torch.tensor(data.inputs), torch.tensor(data.labels)), 50, True)
    live = lr.run("model.py:make", loader, chain, fallback=second).decisions
    offline = lr.evaluate("a.h5", chain, fallback="b.h5", data=loader, report="r.html").decisions
    assert np.array_equal(live.label, offline.label)
    lr.explain("a.h5", chain, 3, "why.png", data=loader)
    assert (tmp_path / "why.png").stat().st_size


def test_importing_does_not_import_torch():
    code = "import sys, lava_reject as lr; lr.from_torch, lr.record, lr.run; print(*sys.modules)"
    assert {"lava_reject", "torch"} & set(python(code).stdout.split()) == {"lava_reject"}


class Returning(torch.nn.Module):
    """Two layers of snnTorch's. `form` makes its result of hidden spikes, spikes and potentials."""

    def __init__(self, form, scaled=False):
        import snntorch as snn

        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = torch.nn.Linear(40, 16), torch.nn.Linear(16, 5)
        self.hidden, self.last = snn.Leaky(0.9, 0.3), snn.Leaky(0.9, 0.3)
        self.form, self.settings = form, {"scaled": scaled, "gain": 1}

    def forward(self, inputs):
        inputs = inputs / inputs.max() if self.settings["scaled"] else inputs
        inner, outer, steps = self.hidden.init_leaky(), self.last.init_leaky(), []
        for _ in range(8):
            hidden, inner = self.hidden(self.first(inputs * self.settings["gain"]), inner)
            spikes, outer = self.last(self.second(hidden), outer)
            steps.append((hidden, spikes, outer))
        return self.form(*map(torch.stack, zip(*steps, strict=True)))


@pytest.mark.parametrize(
    "form",
    [
        lambda hidden, spikes, _: (hidden.sum(0), spikes.sum(0)),
        lambda hidden, spikes, _: {"hidden": hidden, "logits": spikes.mean(0)},
        lambda _, spikes, potentials: (spikes.sum(0), potentials[-1]),
    ],
)
def test_the_label_is_the_last_layers_wherever_it_is_returned(form):
    own = Returning(lambda _, spikes, __: spikes.sum(0))(INPUTS).argmax(1)
    assert np.array_equal(traces_of(lr.from_torch(Returning(form), 8)).predicted, own)


@pytest.mark.parametrize(
    "form", [lambda _, spikes, v: (v, spikes), lambda _, spikes, v: (spikes, v.sum(0))]
)
def test_potentials_that_may_be_the_label_are_asked_about(form):
    with pytest.raises(lr.InputError, match="both spikes and potentials"):
        traces_of(lr.from_torch(Returning(form), 8))
    own = Returning(lambda _, __, potentials: potentials.sum(0))(INPUTS).argmax(1)
    found = traces_of(lr.from_torch(Returning(form), 8, readout="mean"))
    assert np.array_equal(found.predicted, own)


def test_a_step_function_must_be_plain_about_its_output_and_its_weights():
    encoder, classifier = torch.nn.Linear(40, 16), torch.nn.Linear(16, 5)
    both = torch.nn.ModuleList([encoder, classifier])
    with pytest.raises(lr.InputError, match="several outputs"):
        traces_of(lr.from_torch(both, 1, step=lambda x: (encoder(x), classifier(encoder(x)))))
    with pytest.raises(lr.InputError, match="weights that are not the model's"):
        traces_of(lr.from_torch(classifier, 1, step=lambda x: classifier(encoder(x))))
    assert (
        traces_of(lr.from_torch(both, 1, step=lambda x: classifier(encoder(x)))).spec.classes == 5
    )


def test_scaling_by_the_batchs_maximum_is_refused():
    with pytest.raises(lr.InputError, match="depends on the rest of its batch"):
        traces_of(lr.from_torch(Returning(lambda _, spikes, __: spikes, scaled=True), 8))


def test_the_fingerprint_follows_settings_in_a_dictionary():
    model = Returning(lambda _, spikes, __: spikes)
    before = traces_of(lr.from_torch(model, 8)).spec.fingerprint
    model.settings["gain"] = 3
    assert traces_of(lr.from_torch(model, 8)).spec.fingerprint != before


def test_norses_sequence_modules_take_frames():
    import norse.torch as norse

    model = norse.SequentialState(torch.nn.Linear(40, 5), norse.LIF())
    frames = 20 * torch.rand(50, 8, 40)
    own = model(frames.transpose(0, 1))[0].sum(0).detach()
    assert np.array_equal(traces_of(lr.from_torch(model, 8), frames).spike_counts[:, -1], own)


def test_objects_in_the_wrong_place_are_named(tmp_path):
    network = lr.from_torch(Returning(lambda _, spikes, __: spikes), 8)
    labels = torch.arange(len(INPUTS)) % 5
    with pytest.raises(lr.InputError, match=r"got a tuple.*TensorDataset"):
        lr.record(network, (INPUTS, labels), tmp_path / "l.h5")
    log = lr.record(network, Tensors(INPUTS, labels), tmp_path / "l.h5").log
    with pytest.raises(lr.InputError, match="NIR"):
        lr.open_backend(network, "lava-cpu")
    with pytest.raises(lr.InputError, match="A log is needed here; got a TorchModel"):
        lr.chain(log, network, risk=0.5)

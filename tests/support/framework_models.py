"""A small MNIST network from each of five frameworks, with the neurons of its first tutorial."""

from functools import cache

import numpy as np

import lava_reject as lr

FRAMEWORKS = ("snntorch", "spikingjelly", "norse", "sinabs", "rockpool")
STEPS, HIDDEN, TRAINING_ROWS = 20, 64, 4000


def rate_coded(start, stop, seed=0):
    """Test digits as spikes shaped (samples, STEPS, 784). The first 4,000 train the networks."""
    digits = lr.load_data("mnist:test").take(slice(start, stop))
    pixels = digits.inputs.reshape(len(digits), 1, 784)
    noise = np.random.default_rng(seed).integers(0, 255, (len(digits), STEPS, 784), np.uint8)
    return lr.Dataset((noise < pixels).astype(np.uint8), digits.labels)


def untrained(framework):
    from torch import nn

    if framework == "snntorch":
        import snntorch as snn

        return nn.Sequential(
            nn.Linear(784, HIDDEN),
            snn.Leaky(beta=0.95, init_hidden=True),
            nn.Linear(HIDDEN, 10),
            snn.Leaky(beta=0.95, init_hidden=True, output=True),
        )
    if framework == "spikingjelly":
        from spikingjelly.activation_based import layer, neuron, surrogate

        return nn.Sequential(
            layer.Linear(784, HIDDEN, bias=False),
            neuron.LIFNode(tau=2.0, surrogate_function=surrogate.ATan()),
            layer.Linear(HIDDEN, 10, bias=False),
            neuron.LIFNode(tau=2.0, surrogate_function=surrogate.ATan()),
        )
    if framework == "norse":
        from norse.torch import LICell, LIFCell, SequentialState

        return SequentialState(nn.Linear(784, HIDDEN), LIFCell(), nn.Linear(HIDDEN, 10), LICell())
    if framework == "sinabs":
        import sinabs.layers as sl

        return nn.Sequential(
            nn.Linear(784, HIDDEN), sl.LIF(tau_mem=20.0), nn.Linear(HIDDEN, 10), sl.LIF(20.0)
        )
    from rockpool.nn.combinators import Sequential
    from rockpool.nn.modules import LIFTorch, LinearTorch
    from rockpool.parameters import Constant

    fixed = {"tau_mem": 0.02, "tau_syn": 0.02, "threshold": 1.0, "bias": 0.0}
    first, last = (
        LIFTorch(size, **{name: Constant(value) for name, value in fixed.items()})
        for size in (HIDDEN, 10)
    )
    return Sequential(LinearTorch((784, HIDDEN)), first, LinearTorch((HIDDEN, 10)), last)


def own_outputs(framework, model, spikes):
    """The framework's own run from rest, shaped (samples, steps, classes), as its tutorial does."""
    import torch

    spikes = torch.as_tensor(spikes).float()
    if framework == "snntorch":
        from snntorch import utils

        utils.reset(model)
        return torch.stack([model(frame)[0] for frame in spikes.unbind(1)], 1)
    if framework == "spikingjelly":
        from spikingjelly.activation_based import functional

        functional.reset_net(model)
        return torch.stack([model(frame) for frame in spikes.unbind(1)], 1)
    if framework == "norse":
        state, outputs = None, []
        for frame in spikes.unbind(1):
            output, state = model(frame, state)
            outputs.append(output)
        return torch.stack(outputs, 1)
    if framework == "sinabs":
        import sinabs

        sinabs.reset_states(model)
        return model(spikes)
    model.reset_state()
    return model(spikes)[0]


def _scores(framework, outputs):
    """Spike counts, or for Norse's integrator the last potentials."""
    return outputs[:, -1] if framework == "norse" else outputs.sum(1)


def own_labels(framework, model, spikes):
    import torch

    with torch.no_grad():
        return _scores(framework, own_outputs(framework, model, spikes)).argmax(1).numpy()


@cache
def trained(framework):
    """It is shared by all tests in a process, so copy it before you change it."""
    import torch

    data = rate_coded(0, TRAINING_ROWS)
    rate = {"spikingjelly": 2e-2, "norse": 5e-3, "sinabs": 2e-2, "rockpool": 2e-4}.get(
        framework, 2e-3
    )
    scale = {"rockpool": 0.1, "norse": 1.0, "sinabs": 0.5}.get(framework, 0.3)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = untrained(framework)
        weights = list(torch.nn.Module.parameters(model))
        if framework == "rockpool":  # Its own first weights give hundreds of spikes a step.
            for weight in weights:
                weight.data = weight.data * 0.05 + 0.001
        optimiser = torch.optim.Adam(weights, rate)
        for rows in np.tile(np.arange(len(data)).reshape(-1, 50), (2, 1)):
            scores = _scores(framework, own_outputs(framework, model, data.inputs[rows]))
            labels = torch.as_tensor(data.labels[rows]).long()
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(scores * scale, labels).backward()
            optimiser.step()
    model.eval()
    own_labels(framework, model, data.inputs[:1])  # Its state now holds no gradient.
    return model

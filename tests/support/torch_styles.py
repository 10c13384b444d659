"""Models as each framework's users write them, each with its own way to a label."""

import norse.torch as norse
import sinabs
import sinabs.layers as sl
import snntorch as snn
import torch
from snntorch import spikegen
from spikingjelly.activation_based import functional, layer, neuron
from torch import nn

STEPS = 8


class Looping(nn.Module):
    """The forward of snnTorch's tutorials."""

    def __init__(self, encode=lambda x: x):
        super().__init__()
        self.fc1, self.lif1 = nn.Linear(40, 48), snn.Leaky(0.9)
        self.fc2, self.lif2 = nn.Linear(48, 6), snn.Leaky(0.9)
        self.encode = encode

    def forward(self, x):
        mem1, mem2, spikes, potentials = self.lif1.init_leaky(), self.lif2.init_leaky(), [], []
        for _ in range(STEPS):
            spk1, mem1 = self.lif1(self.fc1(self.encode(x)), mem1)
            spk2, mem2 = self.lif2(self.fc2(spk1), mem2)
            spikes.append(spk2)
            potentials.append(mem2)
        return torch.stack(spikes), torch.stack(potentials)


class Threaded(nn.Module):
    def __init__(self):
        super().__init__()
        self.lif, self.out = norse.LIFRecurrentCell(40, 48), norse.LILinearCell(48, 6)

    def forward(self, x, s1=None, s2=None):
        z, s1 = self.lif(x, s1)
        v, s2 = self.out(z, s2)
        return v, s1, s2

    def scores(self, x):
        state = []
        for _ in range(STEPS):
            v, *state = self(x, *state)
        return v


class Decoded(Threaded):
    """Norse's MNIST tutorial: the peak of the potentials, through a softmax."""

    def forward(self, x):
        s1 = s2 = None
        voltages = torch.zeros(STEPS, len(x), 6)
        for step in range(STEPS):
            voltages[step], s1, s2 = super().forward(x, s1, s2)
        return voltages.amax(0).log_softmax(1)


class Repeating(nn.Module):
    """SpikingJelly's convolutional tutorial, which repeats its input and returns rates."""

    def __init__(self):
        super().__init__()
        self.T, self.net = STEPS, _multi_step()

    def forward(self, x):
        return self.net(x.unsqueeze(0).repeat(self.T, 1, 1)).mean(0)


def _multi_step():
    net = nn.Sequential(layer.Linear(40, 48), neuron.IFNode(), layer.Linear(48, 6), neuron.IFNode())
    functional.set_step_mode(net, "m")
    return net


def _first(x):
    return x.expand(STEPS, -1, -1)


def _second(x):
    return x[:, None].expand(-1, STEPS, -1)


def _from_rest(model):
    for module in model.modules():
        if isinstance(module, neuron.BaseNode):
            module.reset()
    sinabs.reset_states(model)
    return model


def _squeezed():
    return nn.Sequential(
        sl.FlattenTime(), nn.Linear(40, 48), sl.IAFSqueeze(batch_size=300),
        nn.Linear(48, 6), sl.IAFSqueeze(batch_size=300), sl.UnflattenTime(300),
    )  # fmt: skip


def _sequences():
    return norse.SequentialState(nn.Linear(40, 48), norse.LIF(), nn.Linear(48, 6), norse.LIF())


STYLES = {
    "snntorch loop": (Looping, lambda m, x: m(x)[0].sum(0)),
    "spikingjelly m": (_multi_step, lambda m, x: _from_rest(m)(_first(x)).sum(0)),
    "spikingjelly repeat": (Repeating, lambda m, x: _from_rest(m)(x)),
    "norse threaded": (Threaded, Threaded.scores),
    "norse decoded": (Decoded, lambda m, x: m(x)),
    "norse sequences": (_sequences, lambda m, x: m(_first(x))[0].sum(0)),
    "sinabs squeezed": (_squeezed, lambda m, x: _from_rest(m)(_second(x)).sum(1)),
}


def made(make):
    """With weights that are strong enough to give spikes."""
    torch.manual_seed(0)
    model = make()
    for part in model.modules():
        if isinstance(part, nn.Linear):
            part.weight.data *= 6
    return model


def rate_coding():
    return Looping(lambda x: spikegen.rate(x, time_var_input=True))


def forgetful():
    """Sinabs's recurrent layers lose their last spikes between calls."""
    recurrent = sl.LIFRecurrent(10.0, nn.Linear(20, 20))
    return nn.Sequential(nn.Linear(40, 20), recurrent, nn.Linear(20, 6), sl.IAF())

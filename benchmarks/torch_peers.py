"""The peers for a chain of CUBA layers: plain PyTorch, snnTorch and SLAYER, all in floats."""

import torch
import torch.nn.functional as F

from lava_reject.network import Conv, Dense


def _weights(synapse):
    if isinstance(synapse, Conv | Dense):
        scale = 2.0 ** getattr(synapse, "weight_exp", 0)
        return torch.tensor(synapse.weights * scale, dtype=torch.float32)
    return synapse.weight


def rate_code(images, steps):
    """(steps, samples, pixels)"""
    chances = torch.tensor(images).flatten(1) / 255
    return torch.rand(steps, *chances.shape).lt_(chances)


class Plain:
    """Each synapse takes all steps in one call, and the neurons then loop over time in place."""

    def __init__(self, network):
        self.network = network
        self.weights = [_weights(layer.synapse) for layer in network.layers]

    @torch.inference_mode()
    def __call__(self, spikes):
        """Labels, from spikes shaped (steps, samples, ...)."""
        steps = len(spikes)
        for layer, weights in zip(self.network.layers, self.weights, strict=True):
            synapse, neuron, flat = layer.synapse, layer.neuron, spikes.flatten(0, 1)
            if isinstance(synapse, Dense):
                sums = F.linear(flat.flatten(1), weights)
            else:
                flat = flat.contiguous(memory_format=torch.channels_last)
                if isinstance(synapse, Conv):
                    sums = F.conv2d(flat, weights, None, synapse.stride, synapse.padding)
                else:
                    sums = F.avg_pool2d(flat, synapse.size, divisor_override=1).mul_(weights)
            spikes = sums.unflatten(0, (steps, -1))
            if layer is self.network.layers[-1] and not self.network.spiking:
                break
            u, v = torch.zeros_like(spikes[0]), torch.zeros_like(spikes[0])
            for step in spikes:
                if neuron.has_dynamics:
                    torch.add(step, u, alpha=(4095 - neuron.du) / 4096, out=u)
                    torch.add(u, v, alpha=1 - neuron.dv / 4096, out=v)
                else:
                    v += step
                torch.gt(v, neuron.vth, out=step)
                v.addcmul_(v, step, value=-1)
        return spikes.sum(0).flatten(1).argmax(1).numpy()


class SnnTorch:
    def __init__(self, network):
        import snntorch

        self.layers = []
        for layer in network.layers:
            neuron = layer.neuron
            keep = (4095 - neuron.du) / 4096, 1 - neuron.dv / 4096
            cell = snntorch.Synaptic(*keep, float(neuron.vth), reset_mechanism="zero")
            self.layers.append((_weights(layer.synapse), cell))

    @torch.no_grad()
    def __call__(self, spikes):
        for weights, cell in self.layers:
            cell.reset_mem()
            spikes = torch.stack([cell(step)[0] for step in F.linear(spikes, weights)])
        return spikes.sum(0).argmax(1).numpy()


class Slayer:
    def __init__(self, network):
        from lava.lib.dl import slayer

        self.blocks = torch.nn.Sequential()
        for layer in network.layers:
            neuron, weights = layer.neuron, _weights(layer.synapse)
            decays = {"current_decay": (neuron.du + 1) / 4096, "voltage_decay": neuron.dv / 4096}
            parameters = {"threshold": neuron.vth / 64, **decays}
            block = slayer.block.cuba.Dense(parameters, *weights.shape[::-1], delay_shift=False)
            block.synapse.weight.data = weights[..., None, None, None] / 64
            self.blocks.append(block)

    @torch.no_grad()
    def __call__(self, spikes):
        return self.blocks(spikes.permute(1, 2, 0).contiguous()).sum(-1).argmax(1).numpy()

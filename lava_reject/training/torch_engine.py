"""Integer networks that do not leak, stepped densely in PyTorch: ASF-BP's simulator on a GPU."""

import torch
import torch.nn.functional as F

from lava_reject.network import Conv, Dense, Network, Pool


@torch.no_grad()
def spike_totals(network: Network, frames: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Each hidden layer's spike totals, and the readout's summed input, from (samples, steps, ...).

    Sums of whole numbers are exact in float32 up to 2^24, so these are the engine's integers.
    """
    synapses = [layer.synapse for layer in network.layers]
    weights = [
        torch.tensor(s.weight if isinstance(s, Pool) else s.weights).to(frames) for s in synapses
    ]
    vs = [frames.new_zeros(len(frames), *shape) for shape in network.shapes[1:]]
    if frames.ndim == 5:
        vs = [v.contiguous(memory_format=torch.channels_last) if v.ndim == 4 else v for v in vs]
    totals = [torch.zeros_like(v) for v in vs[:-1]]
    for spikes in frames.unbind(1):
        spikes = spikes.contiguous(memory_format=torch.channels_last)
        for number, (synapse, weight, v) in enumerate(zip(synapses, weights, vs, strict=True)):
            if isinstance(synapse, Conv):
                v += F.conv2d(spikes, weight, padding=synapse.padding)
            elif isinstance(synapse, Dense):
                v += F.linear(spikes.flatten(1), weight)
            else:
                assert isinstance(synapse, Pool)
                v += F.avg_pool2d(spikes, synapse.size, divisor_override=1) * weight
            if number < len(totals):
                spikes = torch.gt(v, network.layers[number].neuron.vth, out=torch.empty_like(v))
                v.addcmul_(v, spikes, value=-1)
                totals[number] += spikes
    return totals, vs[-1]

"""The peer: the DCSNN in its usual dense form, 15 cumulative spike frames through conv2d."""

import numpy as np
import torch
import torch.nn.functional as F


class TorchDcsnn:
    def __init__(self, network):
        self.steps = network.steps
        convs = network.layers[::2]
        self.weights = [torch.tensor(layer.synapse.weights, dtype=torch.float32) for layer in convs]
        self.thresholds = [layer.neuron.vth for layer in convs]
        self.classes = torch.tensor(network.channel_classes)
        kernels = []
        for size, *sigmas in network.encoder.filters:
            squares = np.add.outer(*[(np.arange(size) - size // 2) ** 2] * 2)
            first, second = (np.exp(-squares / (2 * s**2)) / s**2 for s in sigmas)
            for kernel in (first - second, second - first):
                centred = kernel - kernel.mean()
                kernels.append(np.pad(centred / centred.max(), (13 - size) // 2))
        self.filters = torch.tensor(np.array(kernels), dtype=torch.float32)[:, None]

    def encode(self, images):
        pixels = torch.tensor(images, dtype=torch.float32)[:, None]
        contrast = F.conv2d(pixels, self.filters, padding=6)
        contrast[contrast < 50] = 0
        around = F.avg_pool2d(F.avg_pool2d(contrast, (17, 1), 1, (8, 0)), (1, 17), 1, (0, 8))
        values = (contrast / (around + 1e-12)).flatten(1)
        order = values.argsort(dim=1, descending=True, stable=True)
        ranks = torch.empty_like(order).scatter_(
            1, order, torch.arange(order.shape[1]).expand_as(order)
        )
        each = (values > 0).sum(1) // self.steps
        sent = each[:, None] * torch.arange(1, self.steps + 1)
        return (ranks[:, None] < sent[:, :, None]).float().view(-1, 6, 28, 28)

    def forward(self, images):
        """The readout's potentials (samples, steps, 200, 4, 4), and its input frames."""
        spikes = self.encode(images).contiguous(memory_format=torch.channels_last)
        for weights, threshold, pool in zip(self.weights, self.thresholds, (2, 3), strict=False):
            potentials = F.conv2d(spikes, weights, padding=weights.shape[-1] // 2)
            spikes = (F.max_pool2d(potentials, pool) > threshold).float()
        potentials = F.conv2d(spikes, self.weights[2], padding=2)
        return potentials.unflatten(0, (-1, self.steps)), spikes.unflatten(0, (-1, self.steps))

    @torch.no_grad()
    def predict(self, images, batch):
        labels = []
        for start in range(0, len(images), batch):
            potentials, _ = self.forward(images[start : start + batch])
            labels.append(self.classes[potentials[:, -1].amax((2, 3)).argmax(1)])
        return torch.cat(labels).numpy()

    @torch.no_grad()
    def rstdp(self, images, labels):
        """One sample after another, since each update comes before the next forward pass."""
        weights = self.weights[2]
        for image, label in zip(images, labels, strict=True):
            potentials, spikes = self.forward(image[None])
            feature, y, x = np.unravel_index(int(potentials[0, -1].argmax()), (200, 4, 4))
            spiked = F.pad(spikes[0, -1], (2, 2, 2, 2))[:, y : y + 5, x : x + 5] > 0
            on, off = (0.004, -0.003) if self.classes[feature] == label else (-0.004, 0.0005)
            weights[feature] = (weights[feature] + torch.where(spiked, on, off)).clamp(0, 255)

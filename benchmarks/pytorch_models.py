"""What `from_torch` costs over a model's bare loop, and what its early exit saves."""

import tempfile
from functools import partial

import snntorch as snn
import torch
from snntorch import utils
from timing import best, heading, seconds, show
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import lava_reject as lr

STEPS = 25


def dense():
    """The sizes of snnTorch's fifth tutorial."""
    return nn.Sequential(
        nn.Flatten(), nn.Linear(784, 1000), snn.Leaky(0.95, init_hidden=True),
        nn.Linear(1000, 10), snn.Leaky(0.95, init_hidden=True),
    )  # fmt: skip


def convolutional():
    """The sizes of its sixth."""
    return nn.Sequential(
        nn.Conv2d(1, 12, 5), nn.MaxPool2d(2), snn.Leaky(0.5, init_hidden=True),
        nn.Conv2d(12, 64, 5), nn.MaxPool2d(2), snn.Leaky(0.5, init_hidden=True),
        nn.Flatten(), nn.Linear(1024, 10), snn.Leaky(0.5, init_hidden=True),
    )  # fmt: skip


def counts(model, images, steps=STEPS):
    utils.reset(model)
    return sum(model(images) for _ in range(steps))


@torch.no_grad()
def bare_loop(model, loader):
    return [counts(model, images).argmax(1) for images, _ in loader]


def measure(make, training, loader, log, turns=3):
    model = make()
    adam = torch.optim.Adam(model.parameters(), 2e-3)
    for images, labels in training:
        adam.zero_grad()
        nn.functional.cross_entropy(counts(model, images, 8), labels).backward()
        adam.step()
    network = lr.from_torch(model.eval(), STEPS)
    lr.record(network, loader, log)
    early, whole = (
        lr.calibrate(log, risk="5%", score="margin", early_exit=stops).policy
        for stops in (True, False)
    )
    saved = 1 - lr.evaluate(log, early).mean_steps / STEPS
    jobs = [partial(bare_loop, model, loader), partial(lr.record, network, loader, log)]
    jobs += [partial(lr.run, network, loader, policy) for policy in (early, whole)]
    bare, ours, stopped, full = best(*(partial(seconds, j) for j in jobs), turns=turns, pick=min)
    job = f"`from_torch`, {make.__name__}"
    show(f"{job}: record", f"{ours:.1f} s", f"bare loop: {bare:.1f} s", f"{ours / bare:.2f}x")
    quicker = 1 - stopped / full
    savings = f"{quicker:.0%} less time", f"{saved:.0%} fewer steps"
    show(f"{job}: early exit", *savings, f"{quicker / saved:.2f}x")


def loaders(rows):
    digits = lr.load_data("mnist:test")
    images = torch.tensor(digits.inputs).reshape(-1, 1, 28, 28) / 255
    labels = torch.tensor(digits.labels).long()
    return (
        DataLoader(TensorDataset(images[span], labels[span]), size)
        for span, size in ((slice(4000), 50), (slice(4000, 4000 + rows), 128))
    )


def main():
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for make in (dense, convolutional):
            measure(make, *loaders(6000), f"{folder}/{make.__name__}.h5")


if __name__ == "__main__":
    heading()
    main()

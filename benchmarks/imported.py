"""Speed on `mnist-slayer.net` and `vgg7-nmnist`, against peers that are timed in the same run."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from timing import best, heading, live_rate, seconds, show_rates
from torch_peers import Plain, Slayer, SnnTorch, rate_code

import lava_reject as lr
from lava_reject.runtime.parallel import spans

STOCK = """
import sys, time, numpy as np
from lava.lib.dl import netx
from lava.magma.core.run_conditions import RunSteps
from lava.magma.core.run_configs import Loihi2SimCfg
from lava.proc.io import sink, source

frames = np.load(sys.argv[2])
net = netx.hdf5.Network(sys.argv[1], reset_interval=32, reset_offset=1)
feed = source.RingBuffer(data=frames.reshape(-1, 784).T.astype(int))
out = sink.RingBuffer(shape=net.out.shape, buffer=32)
feed.s_out.connect(net.inp)
net.out.connect(out.a_in)
net.run(RunSteps(32), Loihi2SimCfg(select_tag="fixed_pt"))
start = time.perf_counter()
net.run(RunSteps(32 * len(frames)))
print(len(frames) / (time.perf_counter() - start))
net.stop()
"""


def peer_rate(peer, encode, inputs, batch):
    def run():
        for rows in spans(len(inputs), batch):
            peer(encode(inputs[rows]))

    return lambda: len(inputs) / seconds(run)


def recording_rate(network, data, folder):
    return lambda: len(data) / lr.record(network, data, folder / "log.h5").seconds


def slayer_network(data, folder):
    path = data / "networks/mnist-slayer.net"
    network = lr.load_network(path)
    train, test = (lr.load_data(data / "mnist", split=split) for split in ("train", "test"))
    frames = network.frames(network.prepare(test.inputs[:256]))
    labels = lr.Simulator(network).run(frames).predicted
    peers = {"PyTorch": Plain(network), "snnTorch": SnnTorch(network), "SLAYER": Slayer(network)}
    for name, peer in peers.items():
        agreement = (peer(torch.tensor(frames).transpose(0, 1).float()) == labels).mean()
        assert agreement > 0.95, f"{name} does not compute the same network: {agreement}."
    np.save(folder / "frames.npy", frames[:150])

    def stock():
        command = [sys.executable, "-c", STOCK, path, folder / "frames.npy"]
        return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])

    sizes, coded = (64, 256, 1024), rate_code(test.inputs[:2048], 32).transpose(0, 1)
    runs = [
        peer_rate(peer, encode, inputs, size)
        for peer in peers.values()
        for encode, inputs in (
            (lambda images: rate_code(images, 32), test.inputs[:2048]),
            (lambda spikes: spikes.transpose(0, 1).contiguous(), coded),
        )
        for size in sizes
    ]
    ours, theirs, *rates = best(recording_rate(path, test, folder), stock, *runs)
    rates = np.reshape(rates, (len(peers), 2, len(sizes))).max(axis=2)
    job = "Recording `mnist-slayer.net`"
    for name, (whole, _) in zip(peers, rates, strict=True):
        show_rates(job, ours, whole, name)
    show_rates(job, ours, rates[:, 1].max(), "the fastest, given ready spikes")
    show_rates(job, ours, theirs, "NetX in stock Lava")

    reference = lr.record(path, train, folder / "train.h5").log
    for title, early in (("", False), (", early exit", True)):
        policy = lr.calibrate(folder / "log.h5", risk=0.01, reference=reference, early_exit=early)
        (live,) = best(lambda made=policy: live_rate(path, test.take(":1500"), made.policy))
        show_rates(f"It on `lava-cpu`, rejecting{title}", live, theirs, "NetX in stock Lava")


def vgg(data, folder):
    network, test = lr.load_network("vgg7-nmnist"), lr.load_data(data / "nmnist/test-frames.npz")
    peer, few = Plain(network), test.inputs[:512]

    def encode(frames):
        return torch.tensor(frames).transpose(0, 1).float()

    assert np.array_equal(peer(encode(few[:64])), lr.Simulator(network).run(few[:64]).predicted)
    peers = (peer_rate(peer, encode, few, size) for size in (2, 8, 32))
    ours, *rates = best(recording_rate(network, test, folder), *peers)
    show_rates("Recording `vgg7-nmnist`", ours, max(rates), "PyTorch")


def main(data):
    with tempfile.TemporaryDirectory() as name:
        vgg(Path(data), Path(name))
        slayer_network(Path(data), Path(name))


if __name__ == "__main__":
    heading()
    main(*sys.argv[1:])

"""Speed on the DCSNN, as ratios to peers that are timed in the same run."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nevergrad
import numpy as np
from threadpoolctl import threadpool_limits
from timing import best, heading, live_rate, seconds, show, show_rates
from torch_dcsnn import TorchDcsnn

import lava_reject as lr
from lava_reject.scores import Evidence, Settings
from lava_reject.scores.fused import Fused
from lava_reject.scores.neighbours.reference import with_reference
from lava_reject.scores.ranks import Changes, RankFilter
from lava_reject.training import rstdp


def recording(network, test, folder):
    peer, few = TorchDcsnn(network), test.inputs[:256]
    agreement = (peer.predict(few, 4) == lr.Simulator(network).run(few).predicted).mean()
    assert agreement > 0.99, "The peer does not compute the same network."
    ours, *peers = best(
        lambda: len(test) / lr.record(network, test, folder / "test.h5").seconds,
        *(
            lambda size=size: len(few) / seconds(lambda: peer.predict(few, size))
            for size in (1, 4, 16)
        ),
        turns=5,
    )
    show_rates("Recording", ours, max(peers), "PyTorch, best batch size")
    show_rates("Recording", ours, peers[0], "PyTorch, one digit a call")


def learning(network, train):
    digits, simulator = train.take(":20000"), lr.Simulator(network)
    start = time.perf_counter()
    spiked = rstdp.pack(simulator.run(digits.inputs).features.reshape(-1, *network.shapes[-2]))
    once = time.perf_counter() - start
    weights = np.random.default_rng(0).uniform(0.2, 0.8, network.layers[-1].synapse.weights.shape)
    learner, peer = rstdp.Learner(weights, network.classes), TorchDcsnn(network)
    rule = rstdp.Rule((0.004, -0.003), (-0.004, 0.0005), (0.2, 0.8))  # Every sample updates.
    rows = np.arange(len(digits))
    ours, theirs = best(
        lambda: len(rows) / seconds(lambda: learner.learn(spiked, digits.labels, rows, rule)),
        lambda: 256 / seconds(lambda: peer.rstdp(digits.inputs[:256], digits.labels[:256])),
    )
    show_rates("R-STDP, each epoch", ours, theirs, "PyTorch")
    ten = 10 * len(rows) / (once + 10 * len(rows) / ours)
    show_rates("R-STDP, ten epochs and the lower layers", ten, theirs, "PyTorch")


def plain_ngopt_fit(changes, wrong):
    """The paper's fit as one would first write it."""
    rows = changes.reshape(len(changes), -1).astype(float)
    kept = np.arange(1, 21) * len(rows) // 20

    def rc_area(weights):
        risks = np.r_[0, wrong[np.argsort(rows @ weights, kind="stable")].cumsum()[kept - 1] / kept]
        return np.maximum(risks[1:], risks[:-1]).mean()

    space = nevergrad.p.Array(shape=rows.shape[1:])
    space.random_state = np.random.RandomState(0)
    with threadpool_limits(1):  # Faster here than two threads, so the stronger peer.
        nevergrad.optimizers.NGOpt(space, budget=5000).minimize(rc_area)


def fitting(folder):
    log, reference, settings = lr.ProbeLog.open(folder / "test.h5"), folder / "train.h5", Settings()
    evidence = with_reference(
        Evidence(log).take(np.arange(8000)), lr.ProbeLog.open(reference), settings
    )
    Fused.fit(evidence, settings)  # Each fit is timed on evidence that has been gathered.
    changes = evidence[Changes(10)]
    plain, ngopt, fused, whole = best(
        lambda: seconds(lambda: plain_ngopt_fit(changes, evidence.wrong)),
        lambda: seconds(lambda: RankFilter.fit(evidence, settings)),
        lambda: seconds(lambda: Fused.fit(evidence, settings)),
        lambda: seconds(
            lambda: lr.calibrate(log.path, folder / "p.policy", risk=0.01, reference=reference)
        ),
        pick=min,
    )
    show(
        "NGOpt fit",
        f"{ngopt:.2f} s",
        f"plain NumPy objective: {plain:.2f} s",
        f"{plain / ngopt:.1f}x",
    )
    show("`fused` fit", f"{fused:.3f} s", f"our NGOpt fit: {ngopt:.2f} s", f"{ngopt / fused:.0f}x")
    job = "`calibrate`, 10,000 samples and 60,000 references"
    show(job, f"{whole:.1f} s", f"plain NGOpt fit: {plain:.2f} s", f"{whole / plain:.1f} fits")


def lava(network, test, folder):
    def probe_rate(target, count):
        return (
            count
            / lr.record(network, test, folder / "l.h5", target=target, rows=f":{count}").seconds
        )

    digits, policy = test.take(":3000"), lr.Policy.load(folder / "p.policy")
    early = lr.calibrate(
        folder / "test.h5", risk=0.01, reference=folder / "train.h5", early_exit=True
    )
    simple = lr.calibrate(folder / "test.h5", risk=0.01, score="margin").policy
    probe, live, plain, stopping = best(
        lambda: probe_rate("lava-cpu", len(digits)),
        lambda: live_rate(network, digits, policy),
        lambda: live_rate(network, digits, simple),
        lambda: live_rate(network, digits, early.policy),
        turns=5,
        pick=np.median,
    )
    show_rates("`lava-cpu`", probe, probe_rate("loihi2-sim", 6), "stock Conv")
    for job, rate in (
        ("Live rejector: `fused`, 60,000 references", live),
        ("The same with early exit", stopping),
        ("Live rejector: `margin`, so no features", plain),
    ):
        show(job, f"{rate:,.0f}/s", f"`record` there: {probe:,.0f}/s", f"{rate / probe:.0%}")


def footprint(train, test, folder):
    everything = {
        name: np.r_[getattr(train, name), getattr(test, name)] for name in ("inputs", "labels")
    }
    np.savez(folder / "all.npz", **everything)
    script = (
        "import lava_reject, sys; lava_reject.record('dcsnn-mnist', *sys.argv[1:]);"
        "print(next(l.split()[1] for l in open('/proc/self/status') if l.startswith('VmHWM')))"
    )
    command = [sys.executable, "-c", script, folder / "all.npz", folder / "all.h5"]
    peak = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    show("Peak memory, recording 70,000 digits", f"{peak * 1024 / 1e6:.0f} MB", "", "")
    show("The test set's log", f"{(folder / 'test.h5').stat().st_size / 1e6:.1f} MB", "", "")


def main(data):
    network = lr.load_network("dcsnn-mnist")
    train, test = (lr.load_data(Path(data, "mnist"), split=split) for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recording(network, test, folder)
        learning(network, train)
        lr.record(network, train, folder / "train.h5")
        fitting(folder)
        lava(network, test, folder)
        footprint(train, test, folder)


if __name__ == "__main__":
    heading()
    main(*sys.argv[1:])

"""The drift watch, self-consistency and the chain, on test samples.

    make changes DATA=FOLDER

docs/results.md says what FOLDER holds. The foreign images are Debian's dataset-fashion-mnist.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from corruptions import KINDS
from scipy.special import ndtri

import lava_reject as lr
from lava_reject.data.emulation import emulate_events
from lava_reject.monitoring.watch import Monitor

FOREIGN = "/usr/share/datasets/fashion-mnist"
STREAMS, CLEAN, CHANGED, SHUFFLES = 200, 2000, 3000, 20


def foreign(like):
    images = lr.load_data(FOREIGN).take(f":{CHANGED}")
    if like.ndim == 3:
        return images.inputs
    frames = np.asarray(emulate_events(lr.Dataset(images.inputs[:, None])).inputs)
    return frames[:, :99, :, 4:38, 4:38].reshape(-1, 9, 11, 2, 34, 34).sum(axis=2, dtype=np.uint8)


def alarm(policy, stream):
    monitor = Monitor(policy.watch)
    monitor.observe(stream)
    return monitor.drift.at


def delay(policy, clean, changed):
    """The median over the streams that had no false alarm before the change."""
    random, delays = np.random.default_rng(0), []
    for _ in range(STREAMS // 2):
        at = alarm(policy, np.r_[random.permutation(clean)[:CLEAN], random.permutation(changed)])
        delays.append(np.inf if at is None else at + 1 - CLEAN)
    median = np.median([one for one in delays if one > 0])
    return f"{median:,.0f}" if np.isfinite(median) else f"over {CHANGED:,}"


def separation(clean, changed):
    """How far the best sign's ranks move, in standard deviations."""
    places = [
        np.sort(a).searchsorted(b) + np.sort(a).searchsorted(b, "right")
        for a, b in zip(clean.T, changed.T, strict=True)
    ]
    return max(ndtri((place / 2 + 0.5) / (len(clean) + 1)).mean() for place in places)


def drift(name, train, test, folder):
    """Half of the test samples calibrate, and the other half make the streams."""
    simulator = lr.Simulator(lr.load_network(name))
    reference, log = (
        lr.record(name, part, folder / f"{name}{n}.h5").log for n, part in enumerate((train, test))
    )
    known, new = np.split(np.random.default_rng(0).permutation(len(test)), 2)
    ours = lr.calibrate(log, risk=0.01, rows=known, reference=reference).policy
    softmax = lr.calibrate(log, coverage=0.9, rows=known, score="softmax").policy
    inputs, labels = test.inputs[new], test.labels[new]

    def assess(inputs):
        traces = simulator.run(inputs)
        (made, signs), (_, plain) = ours.assess(traces), softmax.assess(traces)
        return (made.label != labels[: len(made)])[made.accepted].mean(), signs, plain

    usual, *clean = assess(inputs)
    random = np.random.default_rng(1)
    false = [
        sum(alarm(policy, random.permutation(signs)) is not None for _ in range(STREAMS))
        for policy, signs in zip((ours, softmax), clean, strict=True)
    ]
    print(
        f"| `{name}` | none: false alarms in {STREAMS} | {usual:.2%} | | {false[0]} | {false[1]} |"
    )

    def show(title, risk, signs, plain):
        delays = delay(ours, clean[0], signs[:CHANGED]), delay(softmax, clean[1], plain[:CHANGED])
        cells = f"`{name}`", title, risk, f"{separation(clean[0], signs):.2f}", *delays
        print(f"| {' | '.join(cells)} |", flush=True)

    for kind, corrupt in KINDS.items():
        for level in range(1, 20):  # The weakest that doubles the accepted error rate.
            risk, *changed = assess(corrupt(inputs, level, np.random.default_rng(level)))
            if risk >= 2 * usual:
                break
        show(f"{kind}, level {level}", f"{risk:.2%}", *changed)
    show(
        "Fashion-MNIST" + ", as emulated events" * (inputs.ndim > 3),
        "",
        *assess(foreign(inputs))[1:],
    )
    return reference, log


def consistency(name, test, reference, folder):
    log = lr.record(name, test, folder / "copies.h5", shift=1).log
    scores = lr.compare(log, scores="margin,consistency,fused", reference=reference).scores
    without = lr.compare(log, scores="fused", reference=reference, copies=False).scores["fused"]
    areas = (scores["margin"], scores["consistency"], without, scores["fused"])
    return f"| `{name}` | {' | '.join(f'{1000 * one.aurc:.3f}' for one in areas)} |"


def chain(first, second):
    """On the shuffles of quality.py, which has each network alone. Each is (reference, log)."""
    logs, outcomes = [lr.ProbeLog.open(log) for _, log in (first, second)], []
    references = {"reference": first[0], "fallback_reference": second[0]}
    for seed in range(SHUFFLES):
        rows = np.random.default_rng(seed).permutation(10_000)[2000:]
        both = lr.chain(*logs, risk=0.01, rows=rows, seed=seed, **references).policy
        result = lr.evaluate(logs[0], both, fallback=logs[1])
        cost, coverage = result.chain, result.decisions.accepted[result.fresh].mean()
        work = cost.operations / cost.operations_of_fallback_alone
        outcomes.append((coverage, result.risk, cost.passed_on, work))
    print(
        "\n| Coverage | Risk | Passed on | Operations, of the fallback's alone |\n"
        + "|---" * 4
        + "|"
    )
    print(f"| {' | '.join(f'{mean:.2%}' for mean in np.mean(outcomes, axis=0))} |")


def main(data):
    digits = [lr.load_data(f"{data}/mnist:{split}") for split in ("train", "test")]
    events = [lr.load_data(f"{data}/nmnist/{split}-frames.npz") for split in ("train", "test")]
    with tempfile.TemporaryDirectory() as name:
        folder, logs, rows = Path(name), {}, []
        print(
            "| Network | Change | Risk | Separation | Our watch | Softmax's |\n" + "|---" * 6 + "|"
        )
        for network, splits in (("dcsnn-mnist", digits), ("vgg7-nmnist", events)):
            logs[network] = drift(network, *splits, folder)
            rows.append(consistency(network, splits[1], logs[network][0], folder))
        print("\n| AURC x 1000 | `margin` | `consistency` | `fused` | `fused`, with copies |")
        print("|---" * 5 + "|", *rows, sep="\n", flush=True)
        slayer = f"{data}/networks/mnist-slayer.net"
        first = [
            lr.record(slayer, part, folder / f"{n}.h5", readout="integrator").log
            for n, part in enumerate(digits)
        ]
        chain(first, logs["dcsnn-mnist"])


if __name__ == "__main__":
    main(*sys.argv[1:])

"""How well the scores rank, and how much a certified policy answers.

    make quality DATA=FOLDER

docs/results.md says what FOLDER holds.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import lava_reject as lr

SHUFFLES, SEEDS = 20, 10


def ranking(logs):
    results = {title: lr.compare(log, reference=ref).scores for title, (log, ref) in logs.items()}
    print(f"\n| AURC x 1000 | {' | '.join(results)} |\n|---|{'---|' * len(results)}")
    for name in next(iter(results.values())):
        cells = (f"{1000 * s[name].aurc:.3f}" if name in s else "" for s in results.values())
        print(f"| `{name}` | {' | '.join(cells)} |")
    best = (min(r.aurc for name, r in s.items() if name != "auto") for s in results.values())
    ratios = (f"{s['auto'].aurc / b:.2f}" for s, b in zip(results.values(), best, strict=True))
    print(f"| `auto` over the best | {' | '.join(ratios)} |\n")


def over_seeds(data, reference, folder):
    """AURC hangs on a few confident errors, which the rate code's seed moves."""
    network, digits, areas = data / "networks/mnist-slayer.net", f"{data}/mnist:test", []
    for seed in range(SEEDS):
        log = lr.record(network, digits, folder / "seed.h5", readout="integrator", seed=seed).log
        scores = lr.compare(log, scores="softmax-scaled,auto", reference=reference).scores
        areas.append([1000 * one.aurc for one in scores.values()])
    (softmax, auto), ratios = np.mean(areas, axis=0), np.divide(*np.transpose(areas))
    print(
        f"Over {SEEDS} seeds of `mnist-slayer.net`: {softmax:.3f} and {auto:.3f}, or "
        f"{softmax / auto:.2f}x; single seeds give {ratios.min():.2f}x to {ratios.max():.2f}x.\n"
    )


def certified(title, log, **options):
    """8,000 rows calibrate and 2,000 evaluate, at 1% risk and 95% confidence."""
    outcomes = []
    for seed in range(SHUFFLES):
        rows = np.random.default_rng(seed).permutation(len(log))
        held = np.sort(rows[: len(rows) // 5])
        try:
            policy = lr.calibrate(
                log, risk=0.01, rows=rows[len(held) :], seed=seed, **options
            ).policy
        except lr.NotCertifiableError:
            outcomes.append((0, 0, log.spec.steps, 0))
            continue
        traces = lr.Traces.join(list(log.chunks(held)))
        made = policy.decide(traces)
        errors = (made.accepted & (made.label != log.labels[held])).mean()
        saved = traces.operations[np.arange(log.spec.steps) > made.step[:, None]].sum()
        outcomes.append(
            (made.accepted.mean(), errors, made.step.mean() + 1, saved / traces.operations.sum())
        )
    coverage, errors, steps, saved = np.mean(outcomes, axis=0)
    print(
        f"| {title} | {coverage:.2%} | {errors / coverage:.2%} | {steps:.2f} | {saved:.0%} |",
        flush=True,
    )


def logs_of(data, folder):
    """Each network's test log, and its training log as the reference."""
    digits = [f"{data}/mnist:{split}" for split in ("test", "train")]
    events = [data / f"nmnist/{split}-frames.npz" for split in ("test", "train")]
    slayer = data / "networks/mnist-slayer.net"
    for title, network, splits, readout in (
        ("`dcsnn-mnist`", "dcsnn-mnist", digits, None),
        ("`mnist-slayer.net`, integrator", slayer, digits, "integrator"),
        ("`mnist-slayer.net`, spikes", slayer, digits, "spikes"),
        ("`vgg7-nmnist`", "vgg7-nmnist", events, None),
    ):
        made = (
            lr.record(network, split, folder / f"{title}{number}.h5", readout=readout)
            for number, split in enumerate(splits)
        )
        yield title, tuple(lr.ProbeLog.open(recording.log) for recording in made)


def main(data):
    with tempfile.TemporaryDirectory() as name:
        networks = dict(logs_of(Path(data), Path(name)))
        dcsnn = networks["`dcsnn-mnist`"][0]
        logs = {**networks, "`dcsnn-mnist`, no reference": (dcsnn, None)}
        for path in sorted(Path(data).glob("outputs/*_pyx.npy")):
            labels = np.load(str(path).replace("_pyx", "_original_labels"))
            potentials = np.log(np.load(path).clip(min=np.finfo(np.float64).tiny))
            log = lr.ProbeLog.from_arrays(potentials, labels)
            logs[f"{path.name.split('_')[0]} outputs"] = log, None
        ranking(logs)
        over_seeds(Path(data), networks["`mnist-slayer.net`, integrator"][1], Path(name))
        print(
            "| Network | Policy | Coverage | Risk | Steps | Operations saved |\n" + "|---" * 6 + "|"
        )
        del networks["`mnist-slayer.net`, spikes"]
        for title, (test, train) in networks.items():
            certified(f"{title} | `softmax`", test, score="softmax")
            certified(f"{title} | `auto`", test, reference=train)
            certified(f"{title} | `auto`, early exit", test, reference=train, early_exit=True)
        for policy, early in (("`auto`", False), ("`auto`, early exit", True)):
            certified(f"`dcsnn-mnist`, no reference | {policy}", dcsnn, early_exit=early)
        test, train = networks["`mnist-slayer.net`, integrator"]
        for policy, early in (("`auto`", False), ("`auto`, early exit", True)):
            title = f"`mnist-slayer.net`, `--no-features` | {policy}"
            certified(title, test, reference=train, features=False, early_exit=early)


if __name__ == "__main__":
    main(*sys.argv[1:])

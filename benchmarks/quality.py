"""How well the scores rank, and how much a certified policy answers.

    make quality MNIST=FOLDER [OUTPUTS=FOLDER]

OUTPUTS holds ordinary classifiers' probabilities as NAME_pyx.npy, beside NAME_original_labels.npy.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import lava_reject as lr
from lava_reject.api.demonstration import PAPER_SCORES

SHUFFLES = 20


def ranking(logs):
    results = {title: lr.compare(log, reference=ref).scores for title, (log, ref) in logs.items()}
    print(f"\n| AURC x 1000 | {' | '.join(results)} |\n|---|{'---|' * len(results)}")
    for name in next(iter(results.values())):
        cells = (f"{1000 * s[name].aurc:.3f}" if name in s else "" for s in results.values())
        print(f"| `{name}` | {' | '.join(cells)} |")
    best = (min(r.aurc for name, r in s.items() if name != "auto") for s in results.values())
    ratios = (f"{s['auto'].aurc / b:.2f}" for s, b in zip(results.values(), best, strict=True))
    print(f"| `auto` over the best | {' | '.join(ratios)} |\n")
    scores = next(iter(results.values()))
    for names in (PAPER_SCORES, ("margin", "pnorm")):
        ratio = min(scores[name].aurc for name in names) / scores["auto"].aurc
        print(f"auto's AURC is {ratio:.2f}x lower than the best of {', '.join(names)}.")
    print(f"auto's RC area is {1000 * scores['auto'].rc_area:.3f}e-3.", flush=True)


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


def main(mnist, outputs=None):
    with tempfile.TemporaryDirectory() as name:
        test, train = (
            lr.ProbeLog.open(lr.record("dcsnn-mnist", f"{mnist}:{split}", Path(name, split)).log)
            for split in ("test", "train")
        )
        logs = {"DCSNN, with reference": (test, train), "DCSNN, without": (test, None)}
        for path in sorted(Path(outputs).glob("*_pyx.npy")) if outputs else ():
            labels = np.load(str(path).replace("_pyx", "_original_labels"))
            potentials = np.log(np.load(path).clip(min=np.finfo(np.float64).tiny))
            logs[f"{path.name.split('_')[0]} outputs"] = (
                lr.ProbeLog.from_arrays(potentials, labels),
                None,
            )
        ranking(logs)
        print("\n| Policy | Coverage | Risk | Steps | Operations saved |\n|---|---|---|---|---|")
        for score in ("softmax", "margin"):
            certified(f"`{score}`", test, score=score)
        for title, reference in (("`auto`", None), ("`auto`, with reference", train)):
            certified(title, test, reference=reference)
            certified(f"{title}, early exit", test, reference=reference, early_exit=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

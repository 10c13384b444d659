"""The certificate against a known true risk, beside SGR and MAPIE's Learn-then-Test.

make guarantee
"""

import itertools
from functools import partial

import numpy as np
from mapie.risk_control._base_controller import ltt_procedure
from worlds import KINDS, REPEATING, ChainWorld, World, answers_to_refute, contest, sgr

from lava_reject.runtime.parallel import in_processes

DRAWS, ROWS, RISK = 1000, 4000, 0.05


def mapie(accepted, errors, risk, confidence):
    """MAPIE's test with its defaults: up to 100 rules, and the Bonferroni-Holm correction."""
    usable = np.flatnonzero(accepted)
    rules = usable[np.unique(np.linspace(0, len(usable) - 1, 100).astype(int))]
    rates, counts = (errors[rules] / accepted[rules])[None], accepted[rules][None]
    (valid,), _ = ltt_procedure(rates, np.array([[risk]]), 1 - confidence, counts, binary=True)
    return max(rules[valid], key=accepted.__getitem__, default=None)


def trials(world, early_exit):
    def trial(seed):
        policies = contest(world.draw(ROWS, seed), [sgr, mapie], early_exit, seed, RISK)
        return [world.truth(policy) for policy in policies]

    return np.transpose(list(in_processes(trial, range(DRAWS))), (2, 1, 0))


def against_peers():
    print(
        f"| Scores | Early exit | Violations | Coverage | SGR's | MAPIE's | Steps |\n|{'---|' * 7}"
    )
    for early_exit, kind in itertools.product((False, True), KINDS):
        coverage, risk, steps = trials(World.of(kind), early_exit)
        shares = " | ".join(f"{share:.1%}" for share in coverage.mean(axis=1))
        cells = f"{(risk[0] > RISK).sum()} of {len(risk[0]):,} | {shares} | {steps[0].mean():.2f}"
        print(f"| {kind} | {'yes' if early_exit else 'no'} | {cells} |", flush=True)


def repeating_rows():
    print("\n| Rows | Early exit | Violations | Coverage | False alarms | False refutations |")
    print(f"|{'---|' * 6}")
    for early_exit, kind in itertools.product((False, True), REPEATING):
        trial = partial(World.of(kind).trial, ROWS, early_exit=early_exit, risk=RISK)
        coverage, risk, *alarms = np.transpose(list(in_processes(trial, range(DRAWS))))
        counts = " | ".join(f"{each.sum():.0f}" for each in alarms)
        cells = f"{(risk > RISK).sum()} | {coverage.mean():.1%} | {counts}"
        print(f"| {kind} | {'yes' if early_exit else 'no'} | {cells} |", flush=True)


def audits():
    print("\n| True risk | Median labelled answers | Refuted within 10,000 |\n|---|---|---|")
    for risk in (0.1, 0.045, 0.023, 0.01):
        answers = answers_to_refute(0.01, risk, 10 * DRAWS if risk == 0.01 else DRAWS)
        print(f"| {risk:.1%} | {np.median(answers):,.0f} | {np.isfinite(answers).mean():.2%} |")


def chains():
    world = ChainWorld.of()
    outcomes = np.array(list(in_processes(lambda seed: world.trial(ROWS, seed), range(DRAWS))))
    print("\n| Two classifiers | Violations | Coverage |\n|---|---|---|")
    for title, (coverage, risk) in zip(
        ("Certified as a chain", "Each with its own certificate"),
        outcomes.transpose(1, 2, 0),
        strict=True,
    ):
        print(f"| {title} | {(risk > RISK).sum()} | {coverage.mean():.1%} |")


if __name__ == "__main__":
    against_peers()
    repeating_rows()
    audits()
    chains()

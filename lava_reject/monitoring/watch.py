"""The drift watch: nonconformity scores, or signs, which need no labels."""

from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.errors import InputError
from lava_reject.monitoring.martingale import Martingale
from lava_reject.scores.neighbours.reference import Reference
from lava_reject.storage.schemas import stored

CONFIDENCE = ("confidence",)
NEIGHBOURS = (*CONFIDENCE, "neighbour distance", "class uniformity", "distance with confidence")
EARLY = ("confidence", "decision time")
_PRIOR_ROWS = 20  # A class's own mean counts for half once it has this many rows.


@dataclass(frozen=True)
class Drift:
    """Whether the drift watch has raised an `alarm`: `at` which sample, and on which `sign`."""

    alarm: bool = False
    at: int | None = None
    sign: str | None = None


@stored("Watch")
@dataclass(frozen=True, eq=False)
class Watch:
    """Signs are higher for stranger samples. `pool` holds them for rows that fitted nothing.

    They are standardised for each predicted class, since some cluster more tightly than others.
    Without a `reference`, or on traces without features, only the first is watched.
    """

    names: tuple[str, ...] = CONFIDENCE
    false_alarms: float = 0.01
    seed: int = 0
    reference: Reference | None = None
    centre: Array | None = None  # (classes, signs)
    spread: Array | None = None
    pool: Array | None = None

    def __post_init__(self) -> None:
        if not (self.names and 0 < self.false_alarms < 1 and self.seed >= 0) or (
            self.pool is not None and self.pool.shape[1:] != (len(self.names),)
        ):
            raise ValueError("its drift watch makes no sense")

    def standardised(self, raw: Array, labels: Array) -> Array:
        if self.centre is None or self.spread is None:
            return raw
        signs = (raw - self.centre[labels, : raw.shape[1]]) / self.spread[labels, : raw.shape[1]]
        return np.column_stack([signs, signs[:, 0] + signs[:, 1]]) if raw.shape[1] > 1 else signs

    def scaled_on(self, raw: Array, labels: Array, classes: int) -> "Watch":
        """With each class's means and spreads, drawn toward those of all where it has few rows."""
        active = np.isfinite(raw).all(axis=1)
        raw, member = raw[active], labels[active, None] == np.arange(classes)
        counts = member.sum(axis=0)[:, None] + _PRIOR_ROWS

        def means(values: Array) -> Array:
            return (
                member.T @ values + _PRIOR_ROWS * values.sum(axis=0) / max(len(raw), 1)
            ) / counts

        centre = means(raw)
        spread = np.sqrt(means((raw - member @ centre) ** 2))
        return replace(
            self, centre=centre, spread=np.where(spread > 1e-9 * np.abs(centre), spread, 1.0)
        )


class Monitor:
    """A drift watch over one stream. A `Decider` has one of its own.

    Its bound on false alarms needs independent samples in random order.

    Args:
        watch: A policy's `watch`.

    Example:
        monitor = lr.Monitor(policy.watch)
        decisions, signs = policy.assess(traces)
        monitor.observe(signs)
        print(monitor.drift)
    """

    def __init__(self, watch: Watch) -> None:
        self._watch, self._observed = watch, 0
        self._tests: dict[int, Martingale] = {}  # By the number of signs, which features decide.
        self.drift = Drift()  # An alarm stays raised.

    def observe(self, signs: Array, samples: Array | None = None) -> Array:
        """Take in `signs` shaped (samples, signs), and return the evidence, with an alarm at 1.

        `samples` are the numbers by which an alarm names them; by default, they count from 0.
        """
        watch, width = self._watch, signs.shape[1]
        if width not in self._tests:
            if self._tests:
                raise InputError("The drift watch needs features for all samples, or for none.")
            pool = signs[:0] if watch.pool is None else watch.pool[:, :width]
            self._tests[width] = Martingale(pool, watch.false_alarms, watch.seed)
        evidence = self._tests[width].observe(signs)
        if not self.drift.alarm and (crossed := (evidence >= 1).any(axis=1)).any():
            row = int(crossed.argmax())
            at = self._observed + row if samples is None else int(samples[row])
            self.drift = Drift(True, at, watch.names[evidence[row].argmax()])
        self._observed += len(signs)
        return evidence

"""The drift watch: signs of strangeness that need no labels, and what they were in calibration."""

from dataclasses import dataclass, replace

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.monitoring.martingale import Martingale
from lava_reject.scores.neighbours.reference import Reference
from lava_reject.storage.schemas import stored

CONFIDENCE = ("confidence",)
NEIGHBOURS = (*CONFIDENCE, "neighbour distance", "class uniformity", "distance with confidence")
EARLY = ("confidence", "decision time")
_MOST_POOLED = 20_000
_PRIOR_ROWS = 20  # A class's own mean counts for half once it has this many rows.


@dataclass(frozen=True)
class Drift:
    """`at` is the sample that raised the alarm, and `sign` what it was raised on."""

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

    def standardised(self, raw: Array, labels: Array) -> Array:
        if self.centre is None or self.spread is None:
            return raw
        signs = (raw - self.centre[labels, : raw.shape[1]]) / self.spread[labels, : raw.shape[1]]
        return np.column_stack([signs, signs[:, 0] + signs[:, 1]]) if raw.shape[1] > 1 else signs

    def scaled_on(self, raw: Array, labels: Array, classes: int) -> "Watch":
        """With each class's means and spreads, drawn toward those of all where it has few rows."""
        heard = np.isfinite(raw).all(axis=1)
        raw, member = raw[heard], labels[heard, None] == np.arange(classes)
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

    def pooling(self, signs: Array) -> "Watch":
        rows = np.random.default_rng(self.seed).permutation(len(signs))[:_MOST_POOLED]
        return replace(self, pool=signs[np.sort(rows)].clip(-1e38, 1e38).astype(np.float32))


class Monitor:
    """A watch over one stream. `history`, if kept, has the evidence after each batch's samples.

    `watched` marks the stream's samples that count. The bound on false alarms needs independent
    ones that are new to the policy: its own rows would find themselves among the neighbours.
    """

    def __init__(
        self, watch: Watch, first_row: int = 0, keep: bool = False, watched: Array | None = None
    ) -> None:
        self._watch, self._first_row, self._watched = watch, first_row, watched
        self._test: Martingale | None = None
        self._passed = 0
        self.history: list[Array] | None = [] if keep else None
        self.drift = Drift()  # An alarm stays raised.

    def observe(self, signs: Array) -> None:
        watch, start = self._watch, self._passed
        if self._test is None:
            pool = signs[:0] if watch.pool is None else watch.pool[:, : signs.shape[1]]
            self._test = Martingale(pool, watch.false_alarms, watch.seed)
        self._passed += len(signs)
        counts = np.ones(len(signs), np.bool_)
        if self._watched is not None:
            counts = self._watched[start : self._passed]
        before, evidence = self._test.seen, self._test.observe(signs[counts])
        if not self.drift.alarm and (alarm := self._test.alarm) is not None:
            at = self._first_row + start + int(np.flatnonzero(counts)[alarm.at - before])
            self.drift = Drift(True, at, watch.names[alarm.sign])
        if self.history is not None:
            latest = self.history[-1][-1:] if self.history else np.zeros((1, signs.shape[1]))
            self.history.append(np.r_[latest, evidence][counts.cumsum()].astype(np.float32))

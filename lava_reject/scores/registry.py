"""Scores by name. A new score is one file, and a line here."""

import dataclasses
import difflib
import re
from collections.abc import Callable
from typing import TypeVar

from lava_reject.errors import InputError
from lava_reject.logs import TraceSpec
from lava_reject.scores.base import Score
from lava_reject.scores.consistency import Consistency
from lava_reject.scores.fused import Fused
from lava_reject.scores.margin import Margin, PNorm
from lava_reject.scores.neighbours.knn import Knn
from lava_reject.scores.ranks import MonotoneRankFilter, RankFilter, Square, Triangle
from lava_reject.scores.softmax import PooledSoftmax, ScaledSoftmax
from lava_reject.scores.time_filter import TimeFilter
from lava_reject.storage.schemas import OUTSIDE_SCORE, stored

AUTO = "auto"
_SCORES: dict[str, type[Score]] = {
    "softmax": PooledSoftmax,
    "softmax-scaled": ScaledSoftmax,
    "softmax-difference": Margin,
    "square": Square,
    "triangle": Triangle,
    "rank-filter": RankFilter,
    "rank-filter-monotone": MonotoneRankFilter,
    "time-filter": TimeFilter,
    "margin": Margin,
    "pnorm": PNorm,
    "knn": Knn,
    "consistency": Consistency,
    "fused": Fused,
}
NAMES = (*_SCORES, AUTO)  # The built-in ones.
Kind = TypeVar("Kind", bound=type[Score])


def register_score(name: str) -> Callable[[Kind], Kind]:
    """A decorator that lets `compare`, `calibrate` and stored policies use a score of your own.

    A policy's file holds the name and the fields, and no code. So a program that loads it must
    register the class first.

    Args:
        name: What `score=` calls it. The class is a dataclass that subclasses `Score`, and its
            fields hold numbers, text, arrays, None, or tuples of those.

    Example:
        lr.register_score("top")(Top)  # See `Score` for the class.
        policy = lr.calibrate(log, risk="1%", score="top").policy
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name) or name in NAMES:
        raise InputError(f"A score's name must be one word that is not built in; got {name!r}.")

    def register(kind: Kind) -> Kind:
        if not (issubclass(kind, Score) and dataclasses.is_dataclass(kind)):
            raise InputError(f"{kind.__name__} must be a dataclass that subclasses Score.")
        if any(field.name == "type" for field in dataclasses.fields(kind)):
            raise InputError("A score's field cannot be named type, which a policy's file uses.")
        _SCORES[name] = stored(OUTSIDE_SCORE + name)(kind)
        return kind

    return register


def applicable(spec: TraceSpec) -> list[str]:
    """The scores that work on such traces."""
    return [name for name, kind in _SCORES.items() if not kind.why_unsupported(spec)]


def score_class(name: str, spec: TraceSpec) -> type[Score]:
    """The class of any score but `auto`, which picks among them."""
    if not isinstance(name, str):
        raise InputError(f"Give a score by its name, as for register_score; got {name!r}.")
    if name not in _SCORES:
        close = difflib.get_close_matches(name, names := (*_SCORES, AUTO), 1)
        hint = f"Did you mean {close[0]}?" if close else f"The scores are {', '.join(names)}."
        raise InputError(f"There is no score named {name!r}. {hint}")
    reason = _SCORES[name].why_unsupported(spec)
    if _SCORES[name].__dict__.get("uses_features") is True and not spec.features:
        reason = "it needs features"
    if reason:
        raise InputError(f"The score {name} does not apply to this log: {reason}.")
    return ScaledSoftmax if name == "softmax" and not spec.pooled else _SCORES[name]

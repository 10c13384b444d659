"""Scores by name. A new score is one file, and a line here."""

import difflib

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
NAMES = (*_SCORES, AUTO)


def applicable(spec: TraceSpec) -> list[str]:
    """The scores that work on such traces."""
    return [name for name, kind in _SCORES.items() if not kind.why_unsupported(spec)]


def score_class(name: str, spec: TraceSpec) -> type[Score]:
    """The class of any score but `auto`, which picks among them."""
    if name not in _SCORES:
        close = difflib.get_close_matches(name, NAMES, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The scores are {', '.join(NAMES)}."
        raise InputError(f"There is no score named {name!r}. {hint}")
    if reason := _SCORES[name].why_unsupported(spec):
        raise InputError(f"The score {name} does not apply to this log: {reason}.")
    return ScaledSoftmax if name == "softmax" and not spec.pooled else _SCORES[name]

"""Scores turn traces into confidences. They know nothing of networks."""

from lava_reject.scores.base import Score, Settings
from lava_reject.scores.evidence import Evidence

__all__ = ["Evidence", "Score", "Settings"]

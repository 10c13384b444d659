"""Policies and their decisions."""

from lava_reject.policy.decider import Decider
from lava_reject.policy.decision import Decision, Decisions, Reason
from lava_reject.policy.policy import Policy

__all__ = ["Decider", "Decision", "Decisions", "Policy", "Reason"]

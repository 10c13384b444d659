"""Policies and their decisions."""

from lava_reject.policy.decision import Decision, Decisions, Reason
from lava_reject.policy.policy import Policy
from lava_reject.policy.watch import Drift, Monitor

__all__ = ["Decision", "Decisions", "Drift", "Monitor", "Policy", "Reason"]

"""The integer, event-driven simulator."""

from lava_reject.engine.simulator import Simulator

__all__ = ["Simulator"]

"""Traces, and the probe logs that hold them."""

from lava_reject.logs.log import ProbeLog
from lava_reject.logs.traces import Traces, TraceSpec

__all__ = ["ProbeLog", "TraceSpec", "Traces"]

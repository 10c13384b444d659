"""Traces, and the probe logs that hold them."""

from lava_reject.logs.log import Log, ProbeLog
from lava_reject.logs.traces import Traces, TraceSpec

__all__ = ["Log", "ProbeLog", "TraceSpec", "Traces"]

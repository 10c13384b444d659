"""The Lava Processes. Using one imports Lava, which fixes `multiprocessing`'s start method."""

from lava_reject.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "DECISION_FIELDS": "messages",
        "DecisionSink": "sink.process",
        "FastNetwork": "network.process",
        "Probe": "probe.process",
        "Rejector": "rejector.process",
        "Source": "source.process",
        "StockNetwork": "stock",
        "attach_probe": "netx",
        "attach_rejector": "netx",
        "read_decisions": "messages",
        "read_drift": "messages",
    },
)

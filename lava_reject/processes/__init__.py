"""The Lava Processes. Using one imports Lava, which fixes `multiprocessing`'s start method."""

from lava_reject.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "DECISION_FIELDS": "messages",
        "FastNetwork": "network.process",
        "Probe": "probe.process",
        "Rejector": "rejector.process",
        "Source": "source.process",
        "StockNetwork": "stock",
        "read_decisions": "messages",
    },
)

"""A reject option for spiking neural networks, on Intel's Lava."""

from lava_reject.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "calibrate": "api.calibration",
        "check": "api.checking",
        "compare": "api.comparison",
        "demo": "api.demonstration",
        "evaluate": "api.evaluation",
        "record": "api.recording",
        "reproduce": "api.reproduction",
        "run": "api.running",
        "train": "api.training",
        "Dataset": "data",
        "Recordings": "data",
        "load_data": "data",
        "Simulator": "engine",
        "InputError": "errors",
        "LavaRejectError": "errors",
        "NotCertifiableError": "errors",
        "RunError": "errors",
        "ProbeLog": "logs",
        "Traces": "logs",
        "Network": "network",
        "load_network": "network",
        "save_network": "network",
        "Decision": "policy",
        "Decisions": "policy",
        "Policy": "policy",
        "Reason": "policy",
        "RiskCoverage": "risk",
    },
)

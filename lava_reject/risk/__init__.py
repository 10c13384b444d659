"""Risk against coverage."""

from lava_reject.risk.curve import RiskCoverage

__all__ = ["RiskCoverage"]

"""Whether Lava can run here, found without importing it."""

import importlib.util
import os
import sys

import numpy as np


def why_no_lava() -> str | None:
    """Why Lava cannot run here, if it cannot."""
    usable = sys.version_info[:2] == (3, 10) and np.__version__ < "2" and hasattr(os, "fork")
    if usable and importlib.util.find_spec("lava"):
        return None
    return "Lava needs the lava-nc package, Python 3.10, NumPy 1, and Linux or macOS"

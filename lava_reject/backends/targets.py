"""The backend that a target chooses. Nothing else asks which one it is."""

import math
from collections.abc import Callable
from functools import partial

from lava_reject.backends.base import Backend
from lava_reject.backends.integer import IntegerBackend
from lava_reject.backends.lava.backend import LavaBackend
from lava_reject.engine import Simulator
from lava_reject.hardware.target import Target


def opener(target: Target, timeout: float, end: float = math.inf) -> Callable[[Simulator], Backend]:
    """A Lava run fails if it sends nothing for `timeout` seconds, or the clock passes `end`."""
    if target.runs == "engine":
        return partial(IntegerBackend, name=target.name)
    return partial(LavaBackend, target=target, timeout=timeout, end=end)

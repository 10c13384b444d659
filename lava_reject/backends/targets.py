"""The backend that a target chooses."""

import math
from dataclasses import dataclass, replace

from lava_reject.backends.base import Backend, BatchBackend
from lava_reject.backends.floating.backend import FloatBackend
from lava_reject.backends.integer import IntegerBackend
from lava_reject.backends.lava.backend import LavaBackend
from lava_reject.backends.pytorch.model import is_torch
from lava_reject.data.setup import Setup
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.hardware.target import Target
from lava_reject.importers.imported import Imported
from lava_reject.logs import TraceSpec


@dataclass(frozen=True)
class Opener:
    """Opens a target. A Lava run fails if it is silent for `timeout` seconds, or at time `end`."""

    target: Target
    timeout: float
    end: float = math.inf

    def __call__(self, simulator: Simulator, source: Imported | None = None) -> Backend:
        """The backend for the `simulator`'s network, which came from `source`."""
        setup = Setup() if source is None else source.setup
        if source is not None and setup.floating and self.target.runs in ("float", "engine"):
            return FloatBackend(simulator.network, source.original, setup.pixel_max)
        check_integers(self.target, setup)
        if self.target.runs == "engine":
            return IntegerBackend(simulator, self.target.name, setup.pixel_max)
        return LavaBackend(simulator, self.target, self.timeout, self.end, setup.pixel_max)

    def asked(self, setup: Setup) -> Setup:
        """The user's choices, with that of floats if this is their target."""
        return replace(setup, floating=True) if self.target.runs == "float" else setup


def check_integers(target: Target, setup: Setup | None) -> None:
    """Refuse floats, in a target or in a policy's `setup`, where only integers will do."""
    if target.runs == "float":
        raise InputError("The target float is for recording and running a NIR file.")
    if setup and setup.floating:
        raise InputError(
            f"The policy was made on the target float, and {target.name} runs integers. Record "
            "and calibrate again on fast."
        )


def usual_target(network: object, like: TraceSpec) -> str:
    """Where a policy for such traces runs live, unless the user says."""
    return "float" if is_torch(network) or (like.setup and like.setup.floating) else "lava-cpu"


def local_backend(source: Imported) -> BatchBackend:
    """The backend that gives the same traces in this process."""
    if source.setup.floating:
        return FloatBackend(source.network, source.original)
    return IntegerBackend(Simulator(source.network))

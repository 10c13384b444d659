"""What the readers of other frameworks' files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.quantise import Quantised
from lava_reject.importers.real import RealLayer
from lava_reject.network.encoders import DirectEncoder, LatencyEncoder, RateEncoder
from lava_reject.network.network import Encoder, Network

DEFAULT_STEPS = 32
DEFAULT_DT = 1e-3
MOST_BYTES = 2**32


@dataclass(frozen=True, eq=False)
class Imported:
    """`original` holds the float layers, if there were any, and `quantised` what became of them.

    `timeless` says that the file leaves the number of steps to the data. `setup` gave all this.
    """

    network: Network
    original: tuple[RealLayer, ...] = ()
    quantised: tuple[Quantised, ...] = ()
    timeless: bool = False
    setup: Setup = Setup()  # noqa: RUF009 (it is frozen)


def named_encoder(setup: Setup, gain: int = 255) -> Encoder:
    """The encoder that was chosen; by default, rate coding."""
    if setup.direct:
        return DirectEncoder(gain, signed=setup.encoder == "direct-signed")
    return LatencyEncoder() if setup.encoder == "latency" else RateEncoder(setup.seed or 0)


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Say which part of a file an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{part}: {error}") from None

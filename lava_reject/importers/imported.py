"""What the readers of other frameworks' files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lava_reject.data.setup import Setup
from lava_reject.errors import InputError
from lava_reject.importers.quantise import Rounding
from lava_reject.importers.real import RealNetwork
from lava_reject.network.encoders import DirectEncoder, LatencyEncoder, RateEncoder
from lava_reject.network.network import Encoder, Network

DEFAULT_STEPS = 32
DEFAULT_DT = 1e-3
MOST_BYTES = 2**32


@dataclass(frozen=True, eq=False)
class Imported:
    """`original` is the float network that was quantised, if there was one.

    `timeless` says that the file leaves the number of steps to the data.
    """

    network: Network
    original: RealNetwork | None = None
    roundings: tuple[Rounding, ...] = ()
    timeless: bool = False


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
    except KeyError as error:
        raise InputError(f"{part} lacks an entry: {error.args[0]}") from None
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{part} has an entry of the wrong type or shape: {error}.") from None

"""A user's PyTorch model, with what they have said about it."""

import os
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class TorchModel:
    """What `from_torch` gives. Its fields are that function's arguments."""

    module: Any
    steps: int | None = None


def is_torch(network: object) -> bool:
    """Whether it is a `TorchModel`, a bare module, or a name such as `model.py:factory`."""
    if isinstance(network, str | os.PathLike):
        return bool(re.search(r"\.py(:\w+)?$", os.fspath(network)))
    return isinstance(network, TorchModel) or hasattr(network, "named_modules")

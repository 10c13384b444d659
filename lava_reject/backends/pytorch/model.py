"""A user's PyTorch model, with what they have said about it."""

import importlib.util
import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lava_reject.arguments.arrays import check_integer
from lava_reject.errors import InputError

READOUTS = ("spikes", "integrator", "peak", "mean")
MARK = "torch-"  # A model's fingerprint starts with it.


@dataclass(frozen=True, eq=False, repr=False)
class TorchModel:
    """What `from_torch` gives. Its fields are that function's arguments."""

    module: Any
    steps: int | None = None
    readout: str | None = None
    classes: int | None = None
    timed: bool | None = None
    batch_size: int | None = None
    step: Callable[[Any], Any] | None = None
    reset: Callable[[], Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.module, type) or not hasattr(self.module, "named_modules"):
            raise InputError(f"The model must be a torch.nn.Module; got {self.module!r}.")
        for name, low in (("steps", 1), ("classes", 2), ("batch_size", 1)):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), low)
        if self.readout not in (None, *READOUTS):
            raise InputError(f"readout must be one of {', '.join(READOUTS)}; got {self.readout!r}.")
        if not all(given is None or callable(given) for given in (self.step, self.reset)):
            raise InputError("step and reset must be functions. The number of steps is steps=.")

    def __repr__(self) -> str:
        return f"TorchModel({type(self.module).__name__}, {self.steps} steps)"


def is_torch(network: object) -> bool:
    """Whether it is a `TorchModel`, a bare module, or a name such as `model.py:factory`."""
    if isinstance(network, str | os.PathLike):
        return bool(re.search(r"\.py(:\w+)?$", os.fspath(network)))
    return isinstance(network, TorchModel) or hasattr(network, "named_modules")


def is_torch_data(data: object, kinds: tuple[str, ...] = ("DataLoader", "Dataset")) -> bool:
    """Whether it is one of these `kinds` from `torch.utils.data`."""
    return any(
        kind.__module__.startswith("torch.utils.data") and kind.__name__ in kinds
        for kind in type(data).__mro__
    )


def load_model(network: Any) -> TorchModel:
    """Open what `is_torch` accepts. Naming a Python file runs it."""
    if isinstance(network, str | os.PathLike):
        network = _made_by(os.fspath(network))
    return network if isinstance(network, TorchModel) else TorchModel(network)


def _made_by(name: str) -> Any:
    file, _, factory = (f"{name}:" if name.endswith(".py") else name).rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"{file} does not exist.")
    if not factory:
        raise InputError(f"Name the function that makes the model, as in {file}:factory.")
    spec = importlib.util.spec_from_file_location(f"lava_reject_model_{Path(file).stem}", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(Path(file).resolve().parent)
    sys.path.insert(0, folder)  # As for a script, which may import its neighbours.
    try:
        with redirect_stdout(sys.stderr):  # Standard output may be JSON.
            spec.loader.exec_module(module)
            return getattr(module, factory)()
    except Exception as error:
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)

"""A hash of all in a model that shapes its traces, and of none of its passing state."""

import dataclasses
import hashlib
from argparse import Namespace
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from lava_reject.backends.pytorch.borrowing import borrowed, modules_of, slots_of
from lava_reject.backends.pytorch.model import MARK
from lava_reject.backends.pytorch.running import Plan

# How a batch is laid out, what Sinabs notes about shapes, and what training counts.
_IGNORED = {"batch_size", "num_timesteps", "out_shape", "num_batches_tracked", "training"}


def fingerprint(plan: Plan, transient: set[tuple[Any, str]]) -> str:
    """It covers the parameters, buffers and public attributes, but not the code of `forward`."""
    model, hashed = plan.model, hashlib.sha256()
    seed = plan.seed if plan.noise is not None else None
    hashed.update(repr((plan.steps, plan.readout, model.classes, plan.timed, seed)).encode())
    with borrowed(model.module):
        for layer in plan.layers.values():
            layer.reset()
        for path, module in modules_of(model.module).items():
            values = {
                name: holder[name]
                for holder, name in slots_of(module)
                if (module, name) not in transient
                and name not in _IGNORED
                and (not name.startswith("_") or torch.is_tensor(holder[name]))
            }
            hashed.update(f"{path}:{type(module).__name__}".encode())
            for name, value in sorted((values | dict(module._parameters.items())).items()):
                for part in _bytes(value):
                    hashed.update(name.encode())
                    hashed.update(part)
    return MARK + hashed.hexdigest()[:16]


def _bytes(value: Any) -> Iterator[Any]:
    """Nothing for None, or for an object that is no setting, such as an optimiser."""
    if torch.is_tensor(value):
        dense = value.detach().dequantize() if value.is_quantized else value.detach().to_dense()
        yield f"{dense.dtype}{tuple(dense.shape)}".encode()
        yield dense.cpu().contiguous().flatten().view(torch.uint8).numpy()
    elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        yield value.tobytes()
    elif isinstance(value, bool | int | float | str):
        yield repr(value).encode()
    elif isinstance(value, tuple | list):
        yield from (part for item in value for part in _bytes(item))
    elif isinstance(value, Mapping):
        yield from _bytes(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, SimpleNamespace | Namespace):
        yield from _bytes(vars(value))
    elif isinstance(value, torch.nn.Module):  # One that a plain list holds.
        yield from _bytes(list(torch.nn.Module.parameters(value)))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield type(value).__name__.encode()
        yield from _bytes([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, type):
        yield value.__name__.encode()

"""Running a user's module and data, and leaving both, and the random generators, as they were."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

Slot = tuple[dict[str, Any], str]  # Where a module keeps one value.
_GLOBAL = np.random.mtrand._rand  # What np.random's own functions draw from.
_CONTAINERS = (dict, list, set)


def modules_of(model: Any) -> dict[str, Any]:
    """By name. Rockpool gives `modules` another meaning."""
    return dict(torch.nn.Module.named_modules(model))


def slots_of(module: Any) -> Iterator[Slot]:
    """A module's own attributes, its buffers, and SpikingJelly's memories."""
    own = vars(module)
    for holder in (own, own["_buffers"], own.get("_memories", {})):
        yield from ((holder, name) for name in list(holder.keys()))


def place_of(model: Any) -> tuple[Any, Any]:
    """The device and type of its first floats."""
    tensors = (*torch.nn.Module.parameters(model), *torch.nn.Module.buffers(model), torch.zeros(1))
    first = next(tensor for tensor in tensors if tensor.is_floating_point())
    return first.device, first.dtype


def seed_all(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    _GLOBAL.seed(seed)
    random.seed(seed)


@contextmanager
def own_randomness(seed: int, device: Any = None) -> Iterator[None]:
    """Python's, NumPy's and torch's global generators, seeded inside and put back afterwards."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    python, numpy = random.getstate(), _GLOBAL.get_state()
    with torch.random.fork_rng(gpus):
        try:
            seed_all(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu.index].manual_seed(seed)
            yield
        finally:
            random.setstate(python)
            _GLOBAL.set_state(numpy)


@contextmanager
def borrowed(model: Any) -> Iterator[None]:
    """In evaluation mode, with no gradients. Hooks, attributes and state are put back afterwards.

    Parameters are shared. Every other tensor is a copy, since a model may change it in place.
    """
    modules = modules_of(model).values()
    training = [module for module in modules if module.training]
    saved = _contents(vars(module) for module in modules)
    try:
        with torch.no_grad():
            for module in training:
                module.training = False
            copies: dict[int, Any] = {}
            for holder, name in (slot for module in modules for slot in slots_of(module)):
                if type(value := holder[name]) is torch.Tensor:
                    holder[name] = copies.setdefault(id(value), value.detach().clone())
            yield
    finally:
        for container, contents in saved:
            container.clear()
            if contents:
                (container.extend if isinstance(container, list) else container.update)(contents)
        for module in training:  # TorchScript keeps its flag elsewhere.
            module.training = True


def _contents(containers: Iterable[Any]) -> list[tuple[Any, Any]]:
    """Each of these, and each that is within them, with a shallow copy."""
    found, pending = {}, list(containers)
    while pending:
        if id(container := pending.pop()) not in found:
            found[id(container)] = container, container.copy() if container else None
            inner = container.values() if isinstance(container, dict) else container
            pending += [value for value in inner if isinstance(value, _CONTAINERS)]
    return list(found.values())

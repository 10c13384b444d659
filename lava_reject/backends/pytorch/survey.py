"""What a trial run shows of a model: the order of its parts, its state, and its random draws."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from lava_reject.backends.pytorch.borrowing import modules_of, slots_of
from lava_reject.backends.pytorch.running import Plan, Run, first_of, has_weights
from lava_reject.errors import InputError


@dataclass(frozen=True, eq=False)
class Survey:
    """`plan` is the one that was tried, with its hooks placed."""

    plan: Plan
    calls: Counter[Any]  # Of each part.
    transient: set[tuple[Any, str]]  # The modules' attributes that a run changes.
    widest: int  # The most numbers that a part gave for one sample, in one call.


def survey(plan: Plan, inputs: Any) -> Survey:
    run, order, sizes = Run(plan, inputs), list[Any](), [inputs[0].numel() // 16]
    given: dict[Any, list[Any]] = {}

    def note(module: Any, args: Any, output: Any) -> None:
        order.append(module)
        sizes.extend(t.numel() // len(inputs) for t in [first_of(output)] if torch.is_tensor(t))
        layer = plan.layers.get(module)
        axis = {"time": 1, "batch": 0}.get(layer.layout) if layer and layer.neurons else None
        if axis is not None and first_of(output).shape[axis] != len(inputs):
            raise InputError("its neurons took the samples for steps.")
        if plan.threaded > 1 and module in plan.layers:
            taken = [id(leaf) for leaf in tree_leaves(args[1:]) if torch.is_tensor(leaf)]
            if module in given and not set(taken) <= set(map(id, given[module])):
                raise InputError("its forward returns states in another order than it takes them.")
            given[module] = tree_leaves(output)

    with run.opened():
        for part in plan.parts:
            part.register_forward_hook(note)
        before = {key: (value, _version(value)) for key, (value, _) in _attributes(plan).items()}
        tables = _tables(plan)
        run.go()
        refilled = {
            key
            for key, now in _tables(plan).items()
            if list(map(id, now)) != list(map(id, tables.get(key, ())))
        }
        changed = {
            key: (value, slot)
            for key, (value, slot) in _attributes(plan).items()
            if key not in before or before[key][0] is not value or before[key][1] != _version(value)
        }
    state = tuple(
        slot
        for value, slot in changed.values()
        if any(_has_rows(leaf, len(inputs)) for leaf in tree_leaves(value))
    )
    found = replace(_hooked(plan, order), state=state, noise=tuple(run.noise.axes))
    return Survey(found, Counter(order), set(changed) | refilled, max(sizes))


def _hooked(plan: Plan, order: list[Any]) -> Plan:
    neurons = [part for part in order if part in plan.layers and plan.layers[part].neurons]
    weighted = [part for part in order if has_weights(part)]
    synapse = weighted[-1] if weighted else None
    if not neurons:
        return replace(plan, synapse=synapse)
    after = order[len(order) - order[::-1].index(neurons[-1]) :]
    # Parts that end a step are called as often as the neurons. Others come after the model's loop.
    heads = [part for part in after if order.count(part) >= order.count(neurons[-1])]
    heads = [part for part in heads if has_weights(part)] or heads
    head = heads[-1] if heads else None
    return replace(plan, last=plan.layers[neurons[-1]], head=head, synapse=synapse)


def _attributes(plan: Plan) -> dict[tuple[Any, str], Any]:
    return {
        (module, name): (holder[name], (holder, name))
        for module in modules_of(plan.model.module).values()
        for holder, name in slots_of(module)
    }


def _version(value: Any) -> int | None:
    """It grows when a tensor is changed in place, or a list is added to."""
    if isinstance(value, list):
        return len(value)
    return value._version if torch.is_tensor(value) and not value.is_inference() else None


def _tables(plan: Plan) -> dict[tuple[Any, str], list[Any]]:
    """What is in the attributes that are dictionaries or namespaces."""
    return {
        key: list((value if isinstance(value, dict) else vars(value)).values())
        for key, (value, _) in _attributes(plan).items()
        if isinstance(value, dict | SimpleNamespace | Namespace)
    }


def _has_rows(value: Any, rows: int) -> bool:
    return torch.is_tensor(value) and value.ndim > 1 and len(value) == rows

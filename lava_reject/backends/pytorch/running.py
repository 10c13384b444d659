"""One batch through a model, with hooks on its readout, and with rows dropped on the way."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from lava_reject.backends.pytorch.borrowing import (
    Slot,
    borrowed,
    modules_of,
    own_randomness,
    place_of,
)
from lava_reject.backends.pytorch.frameworks import Layer, Layout
from lava_reject.backends.pytorch.model import TorchModel
from lava_reject.backends.pytorch.noise import Axes, SharedNoise
from lava_reject.errors import InputError

# The last neurons' output or potential, the output of a `head` after them, or the model's own.
Source = Literal["output", "potential", "head", "returned"]
_STATE_NAME = re.compile(r"state|mem|syn|spk|hidden|^[svhz]_?\d*$")


class Stop(BaseException):
    """Ends a run from within a model's own loop."""


@dataclass(frozen=True, eq=False)
class Plan:
    """How to feed a model, and where to listen."""

    model: TorchModel
    layers: dict[Any, Layer]
    steps: int
    seed: int
    timed: bool  # Whether a sample's first axis is time.
    feed: Layout | None  # How a call takes its steps. None is a sample as it is.
    stepped: bool  # Whether we make a call for each step.
    lengths: tuple[str, ...] = ()  # Attributes of the model that say how many steps a call takes.
    last: Layer | None = None
    head: Any = None
    synapse: Any = None  # The last weights. What enters them is the features.
    source: Source | None = None
    readout: str | None = None
    loops: bool = False  # Whether the source is called for each step, within one call of the model.
    state: tuple[Slot, ...] = ()  # Where the modules keep a row for each sample.
    noise: Axes | None = ()  # None, if the model draws no random numbers that matter.

    @cached_property
    def place(self) -> tuple[Any, Any]:
        return place_of(self.model.module)

    @cached_property
    def parts(self) -> list[Any]:
        """The layers, and the modules outside them that hold weights or no other module."""
        inner = {m for layer in self.layers for m in modules_of(layer).values() if m is not layer}
        return [
            module
            for module in modules_of(self.model.module).values()
            if (module in self.layers or not module._modules or has_weights(module))
            and (module in self.layers or module not in inner)
            and not isinstance(module, torch.jit.ScriptModule)
        ]

    @cached_property
    def threaded(self) -> int:
        """How many arguments after the input are state, which each call returns for the next."""
        if self.model.step is not None:
            return 0
        extra = list(inspect.signature(self.model.module.forward).parameters.values())[1:]
        return sum(
            one.default is one.empty or (one.default is None and bool(_STATE_NAME.search(one.name)))
            for one in extra
            if one.kind is one.POSITIONAL_OR_KEYWORD
        )


class Run:
    """`seen` holds each source's pieces, shaped (samples, steps, ...). `features` are sums so far.

    `after_step` is called whenever the plan lets the run pause. It may `keep` some rows, or `Stop`.
    """

    def __init__(
        self, plan: Plan, inputs: Any, after_step: Callable[["Run"], None] | None = None
    ) -> None:
        self.plan, self._inputs, self._after_step = plan, inputs.to(plan.place[0]), after_step
        self._all = len(inputs)
        self._rewind()

    def _rewind(self) -> None:
        self.rows, self.step = self._all, 0
        self.seen: dict[str, list[Any]] = defaultdict(list)
        self.returned: list[list[Any]] = []  # The tensors of each call.
        self.features: Any = None
        self.carried: dict[Any, Any] = {}
        self.noise = SharedNoise(self.plan.seed, self.rows, self.plan.noise or ())
        self._threaded: Any = [None] * self.plan.threaded
        self._places: dict[int, Any] = {}  # Where our rows were, in each earlier size of batch.
        self._still: Any = None  # Inputs that are the same in every step.

    def joined(self, source: str) -> Any:
        return torch.cat(self.seen[source], 1) if self.seen[source] else None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """The model is ours inside, and may be given more hooks."""
        plan, device = self.plan, self.plan.place[0]
        full = torch.autocast(device.type, enabled=False) if device.type != "mps" else nullcontext()
        with borrowed(plan.model.module), full:
            vars(plan.model.module).update(dict.fromkeys(plan.lengths, 1))
            for layer in plan.layers.values():
                layer.join(self, plan.stepped and plan.feed != "step")
            if plan.synapse is not None:
                plan.synapse.register_forward_pre_hook(self._count)
            if plan.last is not None:
                plan.last.module.register_forward_hook(self._hear_neurons)
            if plan.head is not None:
                plan.head.register_forward_hook(self._hear_head)
            yield

    def whole(self) -> "Run":
        with self.opened():
            self.go()
        return self

    def go(self) -> None:
        """From rest to the last step. The run must be `opened`."""
        plan = self.plan
        self._rewind()
        with own_randomness(plan.seed, plan.place[0]), suppress(Stop):
            for layer in plan.layers.values():
                layer.reset()
            if plan.model.reset is not None:
                plan.model.reset()
            with nullcontext() if plan.noise is None else self.noise:
                for step in range(plan.steps if plan.stepped else 1):
                    self._call(self._fed(slice(step, step + 1) if plan.stepped else slice(None)))
                    if plan.stepped:
                        self._pause()

    def keep(self, rows: Any) -> None:
        """Go on with only these of the present rows."""
        rows = torch.as_tensor(rows, device=self._inputs.device)
        if self.plan.loops and not self._places:  # Its own variables keep their rows.
            for module in self.plan.parts:
                module.register_forward_pre_hook(self._narrow, with_kwargs=True, prepend=True)
        self._places = {size: old[rows] for size, old in self._places.items()} | {self.rows: rows}
        for holder, name in self.plan.state:
            holder[name] = _taken(holder[name], {self.rows: rows})
        ours = self.carried, self._threaded, self.features, self._still
        self.carried, self._threaded, self.features, self._still = _taken(ours, {self.rows: rows})
        self.rows = len(rows)

    def _fed(self, steps: slice) -> Any:
        plan, inputs = self.plan, self._inputs
        if plan.timed:
            inputs = inputs[self._places.get(self._all, slice(None)), steps]
        else:
            self._still = self._cast(inputs) if self._still is None else self._still
            if plan.feed in (None, "step"):
                return self._still
            count = len(range(plan.steps)[steps])
            inputs = self._still[:, None].expand(-1, count, *self._still.shape[1:])
        inputs = self._cast(inputs.transpose(0, 1) if plan.feed == "time" else inputs)
        return inputs.flatten(0, 1) if plan.feed in ("step", "squeezed") else inputs

    def _cast(self, inputs: Any) -> Any:
        """A copy in the model's floats, unless they are indices for an embedding."""
        indices = inputs.dtype in (torch.int32, torch.int64) and any(
            isinstance(part, torch.nn.Embedding) for part in self.plan.parts
        )
        dtype = inputs.dtype if indices else self.plan.place[1]
        return inputs.to(dtype, copy=True, memory_format=torch.contiguous_format)

    def _call(self, inputs: Any) -> None:
        plan = self.plan
        output = (plan.model.step or plan.model.module)(inputs, *self._threaded)
        if plan.threaded and isinstance(output, tuple | list) and len(output) == 1 + plan.threaded:
            output, *self._threaded = output
        elif plan.threaded and plan.stepped:
            raise InputError("its forward takes state, but does not return (output, state).")
        if plan.source not in (None, "returned"):
            return
        if isinstance(output, tuple):  # Rockpool adds dictionaries of every layer's state.
            output = [part for part in output if not isinstance(part, dict)]
        tensors = [leaf.clone() for leaf in tree_leaves(output) if torch.is_tensor(leaf)]
        if plan.source is None:
            self.returned.append(tensors)
            return
        self.seen["returned"].append(self.by_step(tensors[0]))
        if plan.last is None and plan.readout == "spikes" and len(tensors) > 1:
            self.seen["potential"].append(self.by_step(tensors[1]))

    def by_step(self, tensor: Any) -> Any:
        """One step's tensor, or a whole sequence's, shaped (samples, steps, ...)."""
        plan, rows = self.plan, self.rows
        steps = 1 if plan.stepped else plan.steps
        if tensor.ndim > 2 and tensor.shape[:2] in ((rows, steps), (steps, rows)):
            return tensor if len(tensor) == rows else tensor.transpose(0, 1)
        if len(tensor) != rows * steps or steps == 1:
            return tensor[:, None]
        if plan.last is not None and plan.last.layout == "time":
            return tensor.unflatten(0, (steps, rows)).transpose(0, 1)
        return tensor.unflatten(0, (rows, steps))

    def _count(self, module: Any, args: Any) -> None:
        if args and torch.is_tensor(args[0]):
            steps = self.by_step(args[0]).flatten(2)
            total = (steps[:, 0] if steps.shape[1] == 1 else steps.sum(1)).float()
            self.features = total.clone() if self.features is None else self.features.add_(total)

    def _hear_neurons(self, module: Any, args: Any, output: Any) -> Any:
        plan = self.plan
        assert plan.last is not None
        if plan.source in (None, "output"):
            self.seen["output"].append(self.by_step(first_of(output)).clone())
        if plan.source in (None, "output", "potential"):
            potential = plan.last.potential(output, self.rows)
            if torch.is_tensor(potential) and potential.ndim > 1:
                self.seen["potential"].append(potential[:, None].clone())
        return self._pause_within(output) if plan.source in ("output", "potential") else None

    def _hear_head(self, module: Any, args: Any, output: Any) -> Any:
        if self.plan.source in (None, "head"):
            self.seen["head"].append(self.by_step(first_of(output)).clone())
        return self._pause_within(output) if self.plan.source == "head" else None

    def _pause_within(self, output: Any) -> Any:
        """The model's own loop gets all rows back, since it may add them to a total."""
        if not self.plan.loops:
            return None
        if self._places:
            output = tree_map_only(torch.Tensor, self._widened, output)
        self._pause()
        if self.step == self.plan.steps:
            raise Stop
        return output

    def _pause(self) -> None:
        self.step += 1
        if self._after_step is not None:
            self._after_step(self)

    def _widened(self, tensor: Any) -> Any:
        if tensor.ndim < 2 or len(tensor) != self.rows:
            return tensor
        wide = tensor.new_zeros((self._all, *tensor.shape[1:]))
        return wide.index_copy_(0, self._places[self._all], tensor)

    def _narrow(self, module: Any, args: Any, named: Any) -> Any:
        return _taken(args, self._places), named and _taken(named, self._places)


def first_of(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) else output


def has_weights(module: Any) -> bool:
    """Whether it has a matrix or a kernel of its own."""
    own = module._parameters.items()
    return any("weight" in name and value is not None and value.ndim > 1 for name, value in own)


def _taken(tree: Any, places: dict[int, Any]) -> Any:
    """Each tensor whose number of rows is in `places`, cut down to the rows given there."""

    def take(tensor: Any) -> Any:
        rows = places.get(len(tensor)) if tensor.ndim > 1 else None
        return tensor if rows is None else tensor.index_select(0, rows)

    return tree_map_only(torch.Tensor, take, tree)

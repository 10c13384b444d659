"""What each framework's stateful layers take, and where they keep their state.

They are known by the names of their classes, so no framework is imported.
"""

import inspect
import math
from typing import Any, Literal, Protocol

import torch

from lava_reject.backends.pytorch.borrowing import modules_of

# One step, (steps, samples, ...), (samples, steps, ...), or (samples * steps, ...).
Layout = Literal["step", "time", "batch", "squeezed"]


class Running(Protocol):
    """What a layer may know of the run that it is in."""

    rows: int
    carried: dict[Any, Any]  # The state that the layers themselves would lose between calls.


class Layer:
    """A module that has state. If it holds `neurons`, it may be the readout."""

    layout: Layout = "step"
    neurons = True

    def __init__(self, module: Any) -> None:
        self.module = module

    def reset(self) -> None:
        """Put it at rest."""

    def join(self, run: Running, in_pieces: bool) -> None:
        """Prepare it for a run, which may feed it a sequence `in_pieces`."""

    def potential(self, output: Any, rows: int) -> Any:
        """After a call that gave `output`: its potentials, or None."""


class SnnTorch(Layer):
    def reset(self) -> None:
        """State is in the buffers that are not saved. Empty, they take the next input's shape."""
        for name in self.module._non_persistent_buffers_set:
            self.module._buffers[name] = self.module._buffers[name].new_zeros(0)

    def potential(self, output: Any, rows: int) -> Any:
        return self.module.mem


class SnnTorchSequence(Layer):
    layout = "time"


class SpikingJelly(Layer):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.layout = "time" if module.step_mode == "m" else "step"
        self.neurons = "v" in module._memories

    def reset(self) -> None:
        self.module.reset()

    def potential(self, output: Any, rows: int) -> Any:
        return self.module.v


class Norse(Layer):
    """It keeps no state: each call takes one and returns the next."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        cell = any(kind.__name__.endswith("Cell") for kind in type(module).__mro__)
        self.layout = "step" if cell else "time"

    def join(self, run: Running, in_pieces: bool) -> None:
        def give(module: Any, args: Any, named: Any) -> Any:
            if module in run.carried:
                return args[:1], named | {"state": run.carried[module]}
            return None

        def take(module: Any, args: Any, output: Any) -> None:
            run.carried[module] = output[1]

        if in_pieces:
            self.module.register_forward_pre_hook(give, with_kwargs=True)
            self.module.register_forward_hook(take)

    def potential(self, output: Any, rows: int) -> Any:
        v = getattr(getattr(output[1], "lif", output[1]), "v", None)
        return v[-1] if v is not None and getattr(self.module, "record_states", False) else v


class Sinabs(Layer):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.layout = "squeezed" if hasattr(module, "squeeze_forward") else "batch"
        self.neurons = "v_mem" in module._buffers

    def reset(self) -> None:
        for name, state in self.module._buffers.items():
            self.module._buffers[name] = None if state is None else state.new_zeros(0)

    def join(self, run: Running, in_pieces: bool) -> None:
        """Layers that split samples from steps were made for one size of batch."""

        def resize(module: Any, args: Any) -> None:
            vars(module).update(batch_size=run.rows, num_timesteps=-1)

        if hasattr(self.module, "batch_size"):
            self.module.register_forward_pre_hook(resize)

    def potential(self, output: Any, rows: int) -> Any:
        return self.module.v_mem


class Rockpool(Layer):
    """It starts all samples from one state, and keeps only a view of the first sample's."""

    layout = "batch"

    def reset(self) -> None:
        self.module.reset_state()

    def join(self, run: Running, in_pieces: bool) -> None:
        spread, names = self.module._auto_batch, _rockpool_states(self.module)

        def give(data: Any, states: Any = (), target_shapes: Any = None) -> Any:
            if self.module not in run.carried:
                return spread(data, states, target_shapes)
            own, carried = self.module._buffers, run.carried[self.module]
            by_state = {id(own[name]): carried[name] for name in names}
            return spread(data)[0], tuple(by_state[id(state)] for state in states)

        def take(module: Any, args: Any, output: Any) -> None:
            run.carried[module] = {name: self._of_all(name, run.rows) for name in names}

        if in_pieces:
            vars(self.module)["_auto_batch"] = give
            self.module.register_forward_hook(take)

    def potential(self, output: Any, rows: int) -> Any:
        names = _rockpool_states(self.module)
        return self._of_all("vmem" if "vmem" in names else names[0], rows)

    def _of_all(self, name: str, rows: int) -> Any:
        """The whole of the tensor that a state is the first row of."""
        first = self.module._buffers[name]
        size = math.prod(first.shape)
        if first.untyped_storage().nbytes() != rows * size * first.element_size():
            return None
        return first.as_strided((rows, *first.shape), (size, *first.stride()), 0)


def layers_of(model: Any) -> dict[Any, Layer]:
    """The modules that a framework gives state, or a size of batch."""
    kinds = ((module, _kind(module)) for module in modules_of(model).values())
    return {module: kind(module) for module, kind in kinds if kind is not None}


def _kind(module: Any) -> type[Layer] | None:
    names = {f"{kind.__module__.split('.')[0]}.{kind.__name__}" for kind in type(module).__mro__}
    if names & {"snntorch.LeakyParallel", "snntorch.StateLeaky"}:
        return SnnTorchSequence
    if "snntorch.SpikingNeuron" in names:
        return SnnTorch
    if "spikingjelly.MemoryModule" in names:
        return SpikingJelly
    if names & {"sinabs.StatefulLayer", "sinabs.UnflattenTime"}:
        return Sinabs
    if "rockpool.TorchModule" in names:
        return Rockpool if _rockpool_states(module) else None
    if any(name.startswith("norse.") for name in names) and not module._modules:
        stateful = "state" in inspect.signature(module.forward).parameters
        return Norse if stateful and not isinstance(module, torch.nn.Sequential) else None
    return None


def _rockpool_states(module: Any) -> list[str]:
    """Those with a value to be reset to. Batch norm's statistics are states with none."""
    registered = module._get_attribute_registry()[0].items()
    return [name for name, (_, kind, _, first, _) in registered if kind == "State" and first]

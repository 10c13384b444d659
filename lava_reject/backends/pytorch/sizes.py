"""The sizes of batch that give a sample the very floats that a full batch does.

A library chooses its kernel by a matrix's shape, and kernels round differently. One last bit can
tip a spike, so a batch is padded to the next size that has passed a trial.
"""

from functools import cache
from typing import Any

import torch

from lava_reject.backends.pytorch.running import Plan, Run, Stop, first_of, has_weights

_TRIAL_STEPS = 3
_NUMBERS = 2**20  # A batch's widest tensor should stay in the cache.
_FEWEST, _MOST = 32, 256


def full_size(plan: Plan, widest: int) -> int:
    """It depends only on the model, so that every run has the same."""
    size = min(max(2 ** (_NUMBERS // widest).bit_length() // 2, _FEWEST), _MOST)
    size = plan.model.batch_size or size
    # In a whole sequence, samples and steps are told apart by their number.
    return size * 2 if size == plan.steps > 1 and not plan.stepped else size


class Sizes:
    """`inputs` are a full batch of trial rows. Each size is tried when it is first wanted."""

    def __init__(self, plan: Plan, inputs: Any) -> None:
        self._plan, self._inputs, self.full = plan, inputs, len(inputs)
        ladder = {1, 2, 4, 8, 16, *(self.full * eighths // 8 for eighths in (1, 2, 3, 4, 5, 6, 7))}
        self._ladder = sorted(size for size in ladder if 0 < size < self.full)
        self._exact, self._floats = cache(self._is_exact), cache(self._trial)

    def to_start(self, rows: int) -> int:
        """The least size that holds so many rows."""
        fitting = (size for size in self._ladder if size >= rows)
        return next((size for size in fitting if self._exact(size, False)), self.full)

    def to_drop_to(self, rows: int) -> list[int]:
        """The sizes that a batch of so many rows may shrink to between steps, least first."""
        return [size for size in self._ladder if size < rows and self._exact(size, True)]

    def _is_exact(self, size: int, midway: bool) -> bool:
        expected = self._floats(self.full, False)
        try:
            found = self._trial(size, midway)
        except Exception:  # The model's own code needs its rows.
            return False
        return found.keys() == expected.keys() and all(
            torch.equal(found[key], expected[key][self._rows(size)]) for key in found
        )

    def _rows(self, size: int) -> Any:
        """Other rows than the first, so that state which is not moved with them shows."""
        return torch.arange(size, 0, -1) if size < self.full else slice(None)

    def _trial(self, size: int, midway: bool) -> dict[Any, Any]:
        """What the weights and neurons give after a few steps. All weights get some input."""
        plan, found, rows = self._plan, dict[Any, Any](), self._rows(size)
        last = min(_TRIAL_STEPS, plan.steps)

        def after_step(run: Run) -> None:
            if run.step == last:
                raise Stop
            found.clear()
            if midway and run.step == 1:
                run.keep(rows)

        def stir(module: Any, args: Any) -> Any:
            floats = args and torch.is_tensor(args[0]) and args[0].is_floating_point()
            return (args[0] + 0.3711, *args[1:]) if floats else None

        def note(module: Any, args: Any, output: Any) -> None:
            layer = plan.layers.get(module)
            potential = layer.potential(output, run.rows) if layer and layer.neurons else None
            value = run.by_step(first_of(output)) if potential is None else potential
            if torch.is_tensor(value) and value.ndim > 1:
                found[module] = value.clone()

        run = Run(plan, self._inputs if midway else self._inputs[rows], after_step)
        with run.opened():
            for part in plan.parts:
                if has_weights(part):
                    part.register_forward_pre_hook(stir)
                if has_weights(part) or part in plan.layers:
                    part.register_forward_hook(note, prepend=True)
            run.go()
        return found | {"signal": run.seen[str(plan.source)][-1]}

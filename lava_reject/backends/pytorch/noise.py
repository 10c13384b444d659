"""Random encoders within a model, made to give a sample the same spikes in any batch."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

Axes = tuple[int | None, ...]
_BERNOULLI = (torch.bernoulli, torch.Tensor.bernoulli)
_DRAWS = {torch.rand: torch.rand, torch.rand_like: torch.rand}
_DRAWS |= {torch.randn: torch.randn, torch.randn_like: torch.randn}
_DRAWS |= dict.fromkeys(_BERNOULLI, torch.rand)


class SharedNoise(TorchFunctionMode):
    """Every sample gets the same random numbers, whatever its place and however many there are.

    `axes` says, for each draw in turn, along which axis the samples lie. Where it does not, they
    are sought by their number, `rows`.
    """

    def __init__(self, seed: int, rows: int, axes: Axes) -> None:
        super().__init__()
        self._generator, self._rows = torch.Generator().manual_seed(seed), rows
        self._known, self.axes = iter(axes), list[int | None]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _DRAWS or (func in _BERNOULLI and (len(args) != 1 or kwargs)):
            return func(*args, **kwargs or {})
        like = args[0] if func in _BERNOULLI else func(*args, **kwargs or {})
        sought = like.shape.index(self._rows) if self._rows in like.shape else None
        self.axes.append(axis := next(self._known, sought))
        shape = [1 if number == axis else size for number, size in enumerate(like.shape)]
        noise = _DRAWS[func](shape, generator=self._generator).to(like.device)
        return (noise < like).to(like.dtype) if func in _BERNOULLI else like.copy_(noise)

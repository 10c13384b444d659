"""`reproduce`: published experiments, beside their figures."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

from lava_reject.arguments.arrays import check_integer
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike

EXPERIMENTS = ("mnist", "cifar10-dvs", "neighbours")


def reproduce(
    experiment: str,
    *,
    data: Data | None = None,
    output: PathLike | None = None,
    seed: int = 0,
    **options: Any,
) -> Any:
    """Run `mnist` or `cifar10-dvs`, of Yumoto and Hagiwara (2023), or Tsvi Lev's `neighbours`.

    The first two take NGOpt's `budget`. The last two train for `epochs` on a `device`;
    `cifar10-dvs` at some `width`, unless it is given a trained `network`.
    """
    if experiment not in EXPERIMENTS:
        raise InputError(f"The experiments are {', '.join(EXPERIMENTS)}; got {experiment!r}.")
    check_integer("seed", seed, 0)
    perform = import_module(f"lava_reject.experiments.{experiment.replace('-', '_')}").perform
    options = {name: value for name, value in options.items() if value is not None}
    if unused := set(options) - set(inspect.signature(perform).parameters):
        raise InputError(f"The experiment {experiment} takes no {', '.join(sorted(unused))}.")
    return perform(data, Path(output or f"lava-reject-{experiment}"), seed, **options)

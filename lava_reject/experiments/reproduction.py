"""`reproduce`: published experiments, beside their figures."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

from lava_reject.arguments.arrays import check_integer
from lava_reject.data import Data
from lava_reject.errors import InputError
from lava_reject.network import Network
from lava_reject.storage.files import PathLike

EXPERIMENTS = ("mnist", "cifar10-dvs", "neighbours")


def reproduce(
    experiment: str,
    *,
    data: Data | None = None,
    output: PathLike | None = None,
    seed: int = 0,
    budget: int | None = None,
    network: Network | PathLike | None = None,
    epochs: int | None = None,
    width: float | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> Any:
    """Repeat a published experiment, beside its figures.

    Args:
        experiment: `mnist` or `cifar10-dvs`, of Yumoto and Hagiwara (2023), or Tsvi Lev's
            `neighbours`.
        data: Its data's folder. `mnist` needs none.
        output: The folder for tables, figures, logs and networks.
        seed: Seeds every split, fit and training.
        budget: NGOpt's evaluations, for the first two.
        network: For `cifar10-dvs`: a trained network, instead of training one of some `width`.
        epochs, width, device: For training, as for `train`.
        overwrite: Whether to replace a finished network there, and files that it did not write.

    Returns:
        The experiment's tables, and its `files`.

    Example:
        print(lr.reproduce("mnist", budget=500).table)
    """
    if experiment not in EXPERIMENTS:
        raise InputError(f"The experiments are {', '.join(EXPERIMENTS)}; got {experiment!r}.")
    check_integer("seed", seed, 0)
    perform = import_module(f"lava_reject.experiments.{experiment.replace('-', '_')}").perform
    given = {
        "budget": budget,
        "network": network,
        "epochs": epochs,
        "width": width,
        "device": device,
    }
    options = {name: value for name, value in given.items() if value is not None}
    if unused := set(options) - set(inspect.signature(perform).parameters):
        raise InputError(f"The experiment {experiment} takes no {', '.join(sorted(unused))}.")
    return perform(data, Path(output or f"lava-reject-{experiment}"), seed, overwrite, **options)

"""`train`: from a recipe and labelled data to an integer network."""

from __future__ import annotations

from pathlib import Path

from lava_reject.arguments.arrays import check_integer
from lava_reject.data import Data, Recordings
from lava_reject.data.classes import ClassNames, output_names
from lava_reject.data.setup import Sensor, Setup
from lava_reject.data.sources import open_data
from lava_reject.storage.files import PathLike
from lava_reject.storage.outputs import check_outputs
from lava_reject.training.inputs import training_set
from lava_reject.training.recipe import (
    AnyRecipe,
    Descent,
    load_recipe,
)
from lava_reject.training.runs import Training, network_files, train_by_descent, train_dcsnn


def train(
    recipe: AnyRecipe | PathLike,
    data: Data,
    output: PathLike,
    *,
    rows: slice | str | None = None,
    epochs: int | None = None,
    width: float | None = None,
    device: str = "auto",
    seed: int = 0,
    sensor: Sensor | None = None,
    time_unit: str | None = None,
    swap_xy: bool | None = None,
    background: str | None = None,
    pixel_max: float | None = None,
    class_names: ClassNames | None = None,
    download: bool = False,
    overwrite: bool = False,
) -> Training:
    """Train a DCSNN, a VGG-7 or a SLAYER network. After a break, the same call resumes.

    Args:
        recipe: A shipped recipe's name, or a TOML file.
        data: Labelled images shaped (samples, ...), or events. A folder gives its training split.
        output: The network's folder; for SLAYER, or a `.net` file.
        epochs, width: In place of the recipe's.
        device: Where PyTorch trains: `auto`, `cpu` or `cuda`.
        seed: Seeds the weights, the shuffles and the validation split.
        class_names: The order of the outputs. The network keeps the names of its classes.
        rows, sensor, time_unit, swap_xy, background, pixel_max, download: As for `record`.
        overwrite: Whether to replace a finished network.

    Returns:
        The integer `network`, and its accuracy on the validation rows.

    Example:
        network = lr.train("dcsnn-mnist", "mnist:train", "my-network", download=True).network
    """
    inputs, recipe = (recipe, data), load_recipe(recipe, epochs=epochs, width=width)
    check_integer("seed", seed, 0)
    for file in network_files(recipe, Path(output)):
        check_outputs({"network": file}, inputs, overwrite)
    setup = Setup.of(
        sensor=sensor, time_unit=time_unit, swap_xy=swap_xy, background=background,
        pixel_max=pixel_max,
    )  # fmt: skip
    loaded = open_data(data, setup, split="train", download=download)
    taken = training_set(recipe, loaded, rows, output_names(class_names))
    if isinstance(recipe, Descent):
        durations = loaded.durations if isinstance(loaded, Recordings) else None
        return train_by_descent(
            recipe, taken, Path(output), device, seed, setup.pixel_max, durations
        )
    return train_dcsnn(recipe, taken, Path(output), seed, setup.pixel_max)

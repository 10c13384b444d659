"""`train`: from a recipe and labelled images to an integer network."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lava_reject import archive
from lava_reject.arrays import check_integer
from lava_reject.data import Dataset, load_data, row_ids
from lava_reject.engine import Simulator
from lava_reject.errors import InputError
from lava_reject.files import PathLike
from lava_reject.network import Network, save_network
from lava_reject.progress import progress
from lava_reject.training.checkpoint import Checkpoints
from lava_reject.training.dcsnn import Trainer
from lava_reject.training.recipe import Recipe, load_recipe


@dataclass(frozen=True)
class Training:
    """The trained network, and how its integer weights do on the validation rows."""

    network: Network
    samples: int
    validation_accuracy: float
    best_epoch: int


def train(
    recipe: Recipe | PathLike,
    data: Dataset | PathLike,
    output: PathLike,
    *,
    rows: slice | str | None = None,
    seed: int = 0,
    download: bool = False,
) -> Training:
    """Train a DCSNN by STDP and R-STDP, and write it into the folder `output`.

    A checkpoint is kept there meanwhile. The same call resumes from it, to the same result.
    """
    recipe = load_recipe(recipe)
    check_integer("seed", seed, 0)
    data = load_data(data, split="train", download=download).take(rows)
    if data.labels is None or len(np.unique(data.labels)) < 2 or data.labels.max() >= len(data):
        raise InputError("Training needs labels, numbered from 0, of at least two classes.")
    images = data.inputs.squeeze()
    if images.ndim != 3:
        raise InputError(f"A DCSNN trains on (samples, height, width); got {data.inputs.shape}.")
    folder = Path(output)
    trainer, ids = Trainer(recipe, images, data.labels, seed), row_ids(images)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoints = Checkpoints(
        folder, archive.digest((recipe.model_dump_json(), ids, data.labels, seed))
    )
    epochs = sum(section.epochs for section in recipe.hidden) + recipe.readout.epochs
    with checkpoints.saving_on_interrupt(), progress("Training", epochs) as advance:
        network = replace(trainer.run(checkpoints, advance), training_ids=ids)
    save_network(network, folder)
    checkpoints.path.unlink(missing_ok=True)
    predicted = Simulator(network).run(images[trainer.validation]).predicted
    accuracy = float((predicted == data.labels[trainer.validation]).mean())
    return Training(network, len(data), accuracy, checkpoints.latest.best_epoch)

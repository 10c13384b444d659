"""Training recipes, and the TOML files that hold them. Defaults are the published ones."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from lava_reject.arguments.arrays import Array
from lava_reject.data.setup import EncoderName
from lava_reject.errors import InputError
from lava_reject.network.folder import SHIPPED
from lava_reject.storage.files import PathLike
from lava_reject.storage.toml_files import Section, read_toml, validated

Count = Annotated[int, Field(ge=1, le=2**20)]
Shift = Annotated[int, Field(ge=-64, le=64)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class _Convolution(Section):
    kernel: Annotated[int, Field(ge=1, le=31)]
    epochs: Count
    initial_mean: Share = 0.8
    initial_deviation: Share = 0.05

    @field_validator("kernel")
    @classmethod
    def _odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("a kernel's size must be odd")
        return kernel


class Hidden(_Convolution):
    """A convolution that learns by STDP, and the max pooling after it."""

    features: Annotated[int, Field(ge=1, le=4096)]
    threshold: Annotated[float, Field(gt=0, le=500)]
    winners: Count
    radius: Annotated[int, Field(ge=0)]
    pool: Count
    rate: Share = 0.004
    doubles_every: Count = 500
    top_rate: Share = 0.15
    depression: Annotated[float, Field(ge=0)] = 0.75


class Readout(_Convolution):
    """The convolution that learns by R-STDP. Pairs are for inputs that (spiked, did not)."""

    features_per_class: Annotated[int, Field(ge=1, le=1024)]
    reward: tuple[float, float] = (0.004, -0.003)
    punishment: tuple[float, float] = (-0.004, 0.0005)
    bounds: tuple[Share, Share] = (0.2, 0.8)
    # Rewards follow the error rate of the last `window` samples, and punishments the accuracy.
    window: Annotated[int, Field(ge=10)] = 1000
    # All changes are multiplied by a gain that moves geometrically from the first to the last.
    gain: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = (1.0, 1.0)
    # Only wins by at most this share of the winning potential are rewarded. They share out the
    # reward that all wins would have had, up to a full reward each.
    margin: Share = 1.0
    # Each presentation moves the image by one of these (down, right) shifts, drawn at random.
    shifts: Annotated[tuple[tuple[Shift, Shift], ...], Field(min_length=1)] = ((0, 0),)

    @field_validator("bounds")
    @classmethod
    def _rising(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] >= bounds[1]:
            raise ValueError("the lower bound comes first")
        return bounds


class Recipe(Section):
    """How to build and train a DCSNN."""

    model: Literal["dcsnn"]
    steps: Annotated[int, Field(ge=1, le=255)] = 15
    validation: Annotated[float, Field(gt=0, lt=1)] = 1 / 12
    hidden: Annotated[tuple[Hidden, ...], Field(min_length=1)]
    readout: Readout


class Descent(Section):
    """What the recipes that learn by gradients share. The optimiser is Adam."""

    epochs: Count = 50
    batch: Count = 40
    rate: Positive = 5e-4
    weight_decay: Annotated[float, Field(ge=0)] = 5e-4
    anneal: bool = False  # Whether the rate falls to zero along half a cosine.
    validation: Annotated[float, Field(gt=0, lt=1)] = 1 / 12
    # Each presentation moves the input by up to `shift` pixels, and mirrors half if `mirror`.
    shift: Annotated[int, Field(ge=0, le=64)] = 0
    mirror: bool = False
    # Event recordings are cut into `steps` frames of `size` pixels: by default, the sensor's.
    steps: Annotated[int, Field(ge=1, le=2**14)] | None = None
    size: tuple[Count, Count] | None = None


class VggRecipe(Descent):
    """VGG-7, trained by ASF-BP (Wu et al. 2021). `width` multiplies every layer's channels."""

    model: Literal["vgg7"]
    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    # The first weights are scaled so that this share of each layer spikes in a step.
    activity: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    # Each batch runs for one of these numbers of steps, drawn at random; by default, for all.
    # Short runs are quicker, and teach early answers.
    prefixes: tuple[Count, ...] = ()
    # The epochs before that starts. At first no spike may reach the readout in a short run.
    warm_up: Annotated[int, Field(ge=0)] = 0
    # The loss gains this times each layer's mean squared positive input in a step. A neuron spikes
    # once a step at most, which the rule's one slope does not see.
    restraint: Annotated[float, Field(ge=0)] = 0.0
    encoder: EncoderName = "rate"  # For images.
    loss: Literal["squared", "cross-entropy"] = "squared"


class SlayerRecipe(Descent):
    """CUBA layers, trained by lava-dl's SLAYER: strided convolutions, then dense layers."""

    model: Literal["slayer"]
    channels: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = ()
    hidden: tuple[Annotated[int, Field(ge=1, le=2**16)], ...] = (512,)
    threshold: Annotated[float, Field(ge=1 / 64, le=1000)] = 1.25
    current_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    voltage_decay: Share = 0.1
    encoder: Literal["rate", "latency"] = "rate"
    delays: bool = False  # Whether the hidden dense layers learn delays.
    # The share of steps in which the right output should spike, and the others.
    rates: tuple[Share, Share] = (0.5, 0.05)


AnyRecipe = Recipe | VggRecipe | SlayerRecipe
_MODELS: dict[str, type[AnyRecipe]] = {"dcsnn": Recipe, "vgg7": VggRecipe, "slayer": SlayerRecipe}


def named_recipes() -> dict[str, Path]:
    """Those of the shipped networks, and those that ship alone."""
    alone = {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.toml")}
    return {path.parent.name: path for path in SHIPPED.glob("*/recipe.toml")} | alone


def load_recipe(source: AnyRecipe | PathLike, **changes: object) -> AnyRecipe:
    """Read a TOML file, or a shipped recipe by its name. `changes` that are not None win."""
    changes = {name: value for name, value in changes.items() if value is not None}
    if isinstance(source, AnyRecipe):
        return validated(type(source), source.model_dump() | changes)
    named = named_recipes()
    path = Path(source) if Path(source).is_file() else named.get(str(source), Path(source))
    with read_toml(path, f"a TOML recipe, or one of {', '.join(sorted(named))}") as table:
        if str(table.get("model")) not in _MODELS:
            raise InputError(
                f"model must be one of {', '.join(_MODELS)}; got {table.get('model')}."
            )
        return validated(_MODELS[table["model"]], table | changes)


def validation_split(recipe: AnyRecipe | Descent, samples: int, seed: int) -> tuple[Array, Array]:
    """The rows that train, shuffled; and those that pick the epoch. Neither is empty."""
    order = np.random.default_rng(seed).permutation(samples)
    held = min(max(1, round(samples * recipe.validation)), samples - 1)
    return order[:-held], np.sort(order[-held:])

"""The DCSNN's training recipe, and the TOML file that holds it. Defaults are the published ones."""

from pathlib import Path
from typing import Annotated, Literal

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from lava_reject.errors import InputError
from lava_reject.files import PathLike, reading
from lava_reject.network.folder import SHIPPED, shipped_names

Count = Annotated[int, Field(ge=1, le=2**20)]
Shift = Annotated[int, Field(ge=-64, le=64)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Convolution(_Section):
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


class Recipe(_Section):
    """How to build and train a DCSNN."""

    model: Literal["dcsnn"]
    steps: Annotated[int, Field(ge=1, le=255)] = 15
    validation: Annotated[float, Field(gt=0, lt=1)] = 1 / 12
    hidden: Annotated[tuple[Hidden, ...], Field(min_length=1)]
    readout: Readout


def load_recipe(source: Recipe | PathLike) -> Recipe:
    """Read a TOML file, or the recipe of a shipped network by its name."""
    if isinstance(source, Recipe):
        return source
    path = Path(source)
    if not path.is_file() and source in shipped_names():
        path = SHIPPED / path / "recipe.toml"
    with reading(path, f"a TOML recipe, or one of {', '.join(shipped_names())}"):
        try:
            return Recipe.model_validate(tomli.loads(path.read_text("utf-8-sig")))
        except tomli.TOMLDecodeError as error:
            raise InputError(f"this is not valid TOML: {error}.") from None
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise InputError("; ".join(faults) + ".") from None

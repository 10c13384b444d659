"""Where a network can run: the TOML files in `hw_configs`, and users' own."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from lava_reject.errors import InputError
from lava_reject.storage.files import PathLike, shipped_folder
from lava_reject.storage.schemas import VERSIONS, check_version
from lava_reject.storage.toml_files import Section, read_toml, validated

SHIPPED = shipped_folder("hw_configs")
Name = Annotated[str, Field(pattern=r"^\w[\w.:-]*$")]  # Lava hands these to other programs.


class Limit(Section):
    """A bare number will do."""

    value: Annotated[int, Field(ge=1)]
    source: str = ""

    @model_validator(mode="wrap")
    @classmethod
    def _bare(cls, given: Any, handler: Any) -> Any:
        return handler(given if isinstance(given, dict | Limit) else {"value": given})


class Limits(Section):
    chips: Limit | None = None
    cores_per_chip: Limit
    neurons_per_core: Limit
    dense_weights_per_core: Limit
    conv_weights_per_core: Limit
    sparse_weights_per_core: Limit
    weight_bits: Limit
    largest_decay: Limit
    longest_delay: Limit
    largest_shown_kernel: Limit
    largest_shown_stride: Limit


class Host(Section):
    """How to reach the board. Without a `kind`, Lava goes by the environment."""

    kind: Literal["slurm", "ethernet"] | None = None
    partition: Name | None = None
    board: Name | None = None
    address: Name | None = None
    binary_path: str | None = None
    generation: Literal["N3B2", "N3B3", "N3C1", "N3D1"] | None = None
    # Seconds to allow for the queue and the compiler, before the first step.
    wait: Annotated[float, Field(gt=0, le=1e6)] = 1800.0
    read_every_step: bool = False  # Even for a score that needs only the last.

    @model_validator(mode="after")
    def _one_kind(self) -> "Host":
        own = {"slurm": ("partition", "board"), "ethernet": ("address", "binary_path")}
        for kind, keys in own.items():
            if self.kind != kind and (given := [key for key in keys if getattr(self, key)]):
                raise ValueError(f'{given[0]} needs kind = "{kind}"')
        if self.kind == "ethernet" and not self.address:
            raise ValueError("an Ethernet host needs an address")
        if self.generation and not self.kind:
            raise ValueError("generation needs a kind")
        return self


class Target(Section):
    """`runs` is floats, the engine alone, the engine in Lava, Lava's stock models, or the chip."""

    name: str
    format_version: int = VERSIONS["target"]
    extends: str | None = None
    runs: Literal["float", "engine", "lava", "stock", "chip"]
    limits: Limits | None = None
    host: Host = Host()

    @property
    def on_chip(self) -> bool:
        return self.runs == "chip"

    @property
    def stock(self) -> bool:
        """Whether a network is expanded to Lava's stock processes, on a CPU or a chip."""
        return self.runs in ("stock", "chip")

    @property
    def start_up(self) -> float:
        """The seconds to allow before the first step, beyond those of a simulation."""
        return self.host.wait if self.on_chip else 0.0

    @model_validator(mode="after")
    def _complete(self) -> "Target":
        if self.on_chip and not (self.limits and self.limits.chips):
            raise ValueError('a board needs limits, with its chips; try extends = "oheo-gulch"')
        if not self.on_chip and self.host != Host():
            raise ValueError("only a board has a host")
        return self


def target_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_target(source: Target | PathLike) -> Target:
    """A shipped target by its name, or a TOML file that `extends` one."""
    if isinstance(source, Target):
        return source
    path = Path(source)
    if str(source) in target_names() or not (path.suffix == ".toml" or path.is_file()):
        path = _shipped(source)
    with read_toml(path, "a target's TOML file") as table:
        if isinstance(version := table.get("format_version"), int):
            check_version("target", version)
        if "extends" in table:
            base = load_target(_shipped(table["extends"])).model_dump(exclude_none=True)
            if isinstance(table.get("limits"), dict):
                table["limits"] = base.get("limits", {}) | table["limits"]
            table = base | {"name": path.stem} | table
        return validated(Target, {"name": path.stem} | table)


def _shipped(name: object) -> Path:
    if name not in (names := target_names()):
        close = difflib.get_close_matches(str(name).lower(), names, 1)
        raise InputError(
            f"The target must be one of {', '.join(names)}, or a .toml file; got {name!r}."
            + (f" Did you mean {close[0]}?" if close else "")
        )
    return SHIPPED / f"{name}.toml"

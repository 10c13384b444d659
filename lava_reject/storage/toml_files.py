"""TOML files that people type, checked against a model."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lava_reject.errors import InputError
from lava_reject.storage.files import reading

Model = TypeVar("Model", bound=BaseModel)
_MOST_BYTES = 2**20


class Section(BaseModel):
    """A table. A key that it does not know is an error, with a suggestion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                hint = f"did you mean {close[0]}?" if close else ", ".join(cls.model_fields)
                raise ValueError(f"there is no key {key!r}{'; ' if close else ', only '}{hint}")
        return table


@contextmanager
def read_toml(path: Path, expected: str) -> Iterator[dict[str, Any]]:
    """Yield a file's table. Errors in the block name the file."""
    with reading(path, expected):
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"it is larger than {_MOST_BYTES:,} bytes, so it is not {expected}.")
        try:
            table = tomli.loads(path.read_text("utf-8-sig"))
        except (tomli.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"this is not valid TOML: {error}.") from None
        yield table


def validated(model: type[Model], table: dict[str, Any]) -> Model:
    """Build `model`, or say which keys are wrong."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        faults = [
            ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
            for fault in error.errors()
            # A list whose items are all at fault would be called too short as well.
            if fault["type"] != "too_short" or len(fault["input"]) < fault["ctx"]["min_length"]
        ]
        message = "; ".join(faults).replace("Value error, ", "")
        raise InputError(message + "." * (not message.endswith("?"))) from None

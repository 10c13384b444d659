"""Results as JSON."""

import dataclasses
import json
from typing import Any

# Fields that hold whole objects or a value for each sample, which have files of their own.
_BULKY = ("policy", "network", "decisions", "folds")


def print_json(result: object) -> None:
    """Print a result's fields as one object."""
    print(json.dumps(result, default=_plain, allow_nan=False))


def _plain(value: Any) -> Any:
    if not dataclasses.is_dataclass(value):
        return str(value)
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if name not in _BULKY}

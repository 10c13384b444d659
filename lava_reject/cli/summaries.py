"""Results as JSON."""

import dataclasses
import json
from enum import Enum
from typing import Any

# Fields that hold whole objects or a value for each sample, which have files of their own.
_BULKY = ("policy", "network", "decisions", "folds", "fresh", "drift_evidence")


def print_json(result: object) -> None:
    """Print a result's fields as one object."""
    print(json.dumps(result, default=_plain, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "item"):
        return value.item()
    if not dataclasses.is_dataclass(value):
        return str(value)
    names = (field.name for field in dataclasses.fields(value))
    fields = {name: getattr(value, name) for name in names if name not in _BULKY}
    return {name: str(part) if isinstance(part, Enum) else part for name, part in fields.items()}

"""What the results of all commands share."""

import dataclasses
import textwrap
from numbers import Real
from pathlib import Path
from typing import Any


class Result:
    """A dataclass that prints in a few lines: its plain fields, and then the names of the rest."""

    def __repr__(self: Any) -> str:
        shown, others = [], []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, float):
                shown.append(f"{field.name}={value:.4g}")
            elif isinstance(value, Real | str | Path):
                shown.append(f"{field.name}={str(value) if isinstance(value, Path) else value!r}")
            elif value is not None and not (isinstance(value, tuple | dict) and not value):
                others.append(f"{field.name}=...")
        text = f"{type(self).__name__}({', '.join(shown + others)})"
        return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)

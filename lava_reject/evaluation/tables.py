"""Tables of text, and their Markdown files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_tables(tables: Sequence[Table], path: Path) -> None:
    from lava_reject.storage.writing import atomic  # It imports NumPy, which --help must not.

    with atomic(path) as scratch:
        scratch.write_text("\n".join(table.markdown() for table in tables), "utf-8")

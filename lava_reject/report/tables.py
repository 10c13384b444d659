"""Tables of text, and their Markdown files."""

from collections.abc import Sequence
from dataclasses import dataclass

from lava_reject.files import PathLike, atomic


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_tables(tables: Sequence[Table], path: PathLike) -> None:
    with atomic(path) as scratch:
        scratch.write_text("\n".join(table.markdown() for table in tables), "utf-8")

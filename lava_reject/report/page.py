"""A self-contained HTML page. All text in it is escaped, and it runs no script."""

import base64
import io
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from lava_reject.arguments.arrays import Array
from lava_reject.evaluation.tables import Table
from lava_reject.storage.files import PathLike
from lava_reject.storage.writing import atomic


@dataclass(frozen=True)
class Picture:
    """An image, as a data address, and what it shows."""

    address: str
    description: str

    @classmethod
    def of_figure(cls, figure: Figure, description: str) -> "Picture":
        content = io.BytesIO()
        with rc_context({"svg.hashsalt": "lava-reject"}):  # The same results give the same file.
            figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
        return cls(_address("svg+xml", content), description)

    @classmethod
    def of_pixels(cls, pixels: Array, description: str) -> "Picture":
        content = io.BytesIO()
        Image.fromarray(pixels).save(content, "png")
        return cls(_address("png", content), description)


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


@dataclass(frozen=True)
class Section:
    """A table's cells may be pictures."""

    title: str
    text: str
    pictures: list[Picture] = field(default_factory=list)
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    """`answer` leads. `warning` stands above it, and `facts` (figure, meaning) below."""

    source: str
    answer: str
    details: list[str]
    facts: list[tuple[str, str]]
    sections: list[Section]
    warning: str | None = None

    def write(self, path: PathLike) -> None:
        text = Path(__file__).with_name("page.html").read_text("utf-8")
        template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        with atomic(path) as scratch:
            scratch.write_text(template.render(page=self), "utf-8", "replace")

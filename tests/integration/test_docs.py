"""The manual's examples and the notebooks run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from builders import needs, needs_lava, python
from framework_models import FRAMEWORKS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("networks/*/README.md")]
EXAMPLES = [
    pytest.param(
        code,
        id=page.name,
        marks=[needs_lava] * bool(re.search(r"from lava\.|\.run\(", code))
        + [needs(name) for name in FRAMEWORKS if re.search(rf"(import|from) {name}\b", code)],
    )
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
NEEDS = {"2": [needs_lava, needs("lava.lib")], "3": [needs("snntorch")]}


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_run(code, tmp_path):
    seeded = "import torch; torch.manual_seed(0)\n" * ("torch." in code)
    result = python(seeded + code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@needs("nbclient")
@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=NEEDS.get(path.name[0], []))
        for path in sorted(ROOT.glob("notebooks/*.ipynb"))
    ],
)
def test_the_notebooks_run(path, tmp_path):
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(tmp_path), timeout=300)
    assert notebook.cells[-1].cell_type == "markdown" or notebook.cells[-1].outputs
    print(*(out.get("text", "") for cell in notebook.cells for out in cell.get("outputs", ())))

import re
from pathlib import Path

import pytest
from builders import needs_lava, python

PAGES = sorted(Path(__file__).parents[1].glob("docs/*.md"))
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@needs_lava
@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_run(code, tmp_path):
    result = python(code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr

#!/bin/sh
# Runs the tests on the newest Python at hand, with NumPy 2. Those that need Lava or torch skip.
set -eu
cd "$(dirname "$0")/.."
uv=$(command -v uv || echo "$PWD/.tools/bin/uv")

candidates() {
    "$uv" python list --only-installed --output-format json | grep -o '"path": *"[^"]*"' | cut -d'"' -f4
    ls "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin/python
}
python=$(for one in $(candidates 2>/dev/null); do
    "$one" -c 'import sys; print(sys.version_info.minor, sys.executable)' 2>/dev/null || true
done | sort -n | tail -1 | cut -d' ' -f2-)

"$uv" venv --quiet --allow-existing --python "$python" .venv-newest
"$uv" pip install --quiet --compile-bytecode --python .venv-newest --editable . --group test "numpy>=2"
.venv-newest/bin/python -c 'import numpy, sys; print("Python", sys.version.split()[0], "NumPy", numpy.__version__)'
.venv-newest/bin/pytest --numprocesses auto --dist worksteal -m "not statistical"

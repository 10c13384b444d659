#!/bin/sh
# Makes a Python 3.10 environment in .venv. The arguments go to uv: set-up.sh [--group dev]
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools

uv=$(command -v uv || echo "$tools/bin/uv")
if [ ! -x "$uv" ]; then
    # From another folder, or pyenv would obey .python-version and might find no python3.
    (cd / && python3 -m pip install --quiet --no-warn-script-location --target "$tools" uv)
fi

find_python() {
    "$uv" python find --system 3.10 && return
    for candidate in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10*/bin/python "$tools/python/bin/python"; do
        [ -x "$candidate" ] && echo "$candidate" && return
    done
    "$uv" python install --no-bin 3.10 >&2 && "$uv" python find --system 3.10 && return
    micromamba create -q -y -p "$tools/python" -c conda-forge python=3.10 >&2 && echo "$tools/python/bin/python"
}

if ! python=$(find_python 2>/dev/null); then
    echo "Lava needs Python 3.10, and none could be found or fetched: install it, put python3.10 on PATH, and try again." >&2
    exit 1
fi
"$uv" venv --quiet --allow-existing --python "$python" .venv
"$uv" pip install --quiet --compile-bytecode --python .venv --constraints constraints.txt \
    --editable . --requirements pyproject.toml "$@"

#!/bin/sh
# Tries the commands with the oldest version of each dependency that pyproject.toml allows.
set -eu
cd "$(dirname "$0")/.."
uv=$(command -v uv || echo "$PWD/.tools/bin/uv")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" venv --quiet --python "${PYTHON:-.venv/bin/python}" "$scratch/environment"
"$uv" pip install --quiet --python "$scratch/environment" --resolution lowest-direct \
    --editable . --requirements pyproject.toml
cd "$scratch"
PATH=$scratch/environment/bin:$PATH
exec >/dev/null

commands=$(lava-reject --help | sed -n '/^Commands:/,$s/^  \([a-z]\{1,\}\).*/\1/p')
test -n "$commands"
for command in $commands; do
    lava-reject "$command" --help
done
lava-reject record 2>&1 | grep -q "Missing argument"
lava-reject record dcsnn-mnist mnist:test --rows :600 -o first.h5
lava-reject record dcsnn-mnist mnist:test --rows 600:700 -o new.h5
lava-reject compare first.h5 --scores knn,time-filter --folds 2 --budget 10
lava-reject calibrate first.h5 --risk 10% -o a.policy
lava-reject evaluate new.h5 --policy a.policy --report report.html
lava-reject explain new.h5 --policy a.policy --sample 600 --data mnist:test -o explained.png
lava-reject run dcsnn-mnist mnist:test --rows 700:703 --policy a.policy --decisions a.csv
test -s report.html -a -s explained.png -a -s a.csv
echo "The oldest versions work." >&2

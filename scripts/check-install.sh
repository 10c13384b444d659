#!/bin/sh
# Installs the package from a git URL and from a built wheel, and uses it outside the checkout.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
uv=$(command -v uv || echo "$checkout/.tools/bin/uv")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --wheel --python .venv/bin/python --out-dir "$scratch"
cd "$scratch"
for source in "git+file://$checkout" "$scratch"/*.whl; do
    echo "Installing $source"
    "$uv" venv --quiet --clear --python "$checkout/.venv/bin/python" environment
    "$uv" pip install --quiet --python environment "$source"
    environment/bin/lava-reject check vgg7-nmnist --target oheo-gulch >/dev/null
done
env -u PYTHONDONTWRITEBYTECODE environment/bin/lava-reject demo >output.txt
cat output.txt
grep -q "Certified with" output.txt
grep -q "live in Lava" output.txt
test -s lava-reject-demo/risk-coverage.png
test -s lava-reject-demo/report.html

#!/bin/sh
# Installs the package from a built wheel and from a git URL, and runs the demo outside the checkout.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
uv=$(command -v uv || echo "$checkout/.tools/bin/uv")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --wheel --python .venv/bin/python --out-dir "$scratch"
cd "$scratch"
for source in "$scratch"/*.whl "git+file://$checkout"; do
    echo "Installing $source"
    "$uv" venv --quiet --clear --python "$checkout/.venv/bin/python" environment
    "$uv" pip install --quiet --compile-bytecode --python environment "$source"
    environment/bin/lava-reject demo >output.txt
    cat output.txt
    grep -q "Certified with" output.txt
    grep -q "live in Lava" output.txt
    test -s lava-reject-demo/risk-coverage.png
    test -s lava-reject-demo/report.html
    environment/bin/lava-reject check vgg7-nmnist --target oheo-gulch >/dev/null
    rm -r lava-reject-demo
done

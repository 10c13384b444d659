# Every target sets up what it needs: uv, Python 3.10 and the dependencies.
.PHONY: setup demo test lint install-check bench quality guarantee

BIN := .venv/bin
PEERS := .venv-bench/bin
# These two variables slow NumPy down where they are set, which would flatter us.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	@scripts/set-up.sh .venv dev && touch $@

.venv-bench/ready: pyproject.toml constraints.txt
	@scripts/set-up.sh .venv-bench bench && touch $@

demo: .venv/ready
	@$(BIN)/lava-reject demo

test: .venv/ready
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/ready
	scripts/check-install.sh

bench: .venv-bench/ready
	$(TIMED) $(PEERS)/python benchmarks/speed.py $(or $(MNIST),$(error Set MNIST to a folder with the four idx files))

quality: .venv/ready
	$(BIN)/python benchmarks/quality.py $(or $(MNIST),$(error Set MNIST to a folder with the four idx files)) $(OUTPUTS)

guarantee: .venv-bench/ready
	OMP_NUM_THREADS=1 $(PEERS)/python benchmarks/guarantee.py

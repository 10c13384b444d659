# Every target sets up what it needs: uv, Python 3.10 and the dependencies.
.PHONY: setup demo test test-newest test-oldest lint install-check bench quality changes guarantee

BIN := .venv/bin
# These two variables slow NumPy down where they are set, which would flatter us.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE
# Tests run a process on each core, and start many more, which should not compile or fight.
TESTED := env -u PYTHONDONTWRITEBYTECODE OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
FOLDER = $(or $(DATA),$(error Set DATA to the folder that docs/results.md describes))

setup: .venv/dev

# The demo needs no extra. Tests and benchmarks need them all, and so torch: about 5 GB.
.venv/ready: pyproject.toml constraints.txt
	@scripts/set-up.sh && touch $@

.venv/dev: pyproject.toml constraints.txt
	@scripts/set-up.sh --all-extras --group dev && touch $@ .venv/ready

.venv/bench: .venv/dev
	@scripts/set-up.sh --all-extras --group dev --group bench && touch $@

demo: .venv/ready
	@$(BIN)/lava-reject demo

test: .venv/dev
	$(TESTED) $(BIN)/pytest --numprocesses auto --dist worksteal

test-newest: .venv/ready
	$(TESTED) scripts/test-newest.sh

test-oldest: .venv/ready
	$(TESTED) scripts/test-oldest.sh

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/ready
	scripts/check-install.sh

bench: .venv/dev
	$(TIMED) $(BIN)/python benchmarks/speed_page.py $(FOLDER)

quality: .venv/ready
	$(BIN)/python benchmarks/quality.py $(FOLDER)

changes: .venv/ready
	$(BIN)/python benchmarks/changes.py $(FOLDER)

guarantee: .venv/bench
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/guarantee.py

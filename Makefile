PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
INSTALL := $(BIN)/python -m pip install --no-compile

# Modules are compiled as they are imported, since most of those installed never are.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench lint format

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal

bench: $(INSTALLED)
	$(BIN)/python benchmarks/bench.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy dfs

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable ".[dev]"
	touch $@

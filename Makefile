PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install unit test check format crds lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

unit: install  ## The pure logic alone: no cluster, no root
	$(BIN)/pytest -q tests/unit

test: install  ## Everything. The end-to-end tests need root
	$(BIN)/pytest -q --durations=10 tests/unit tests/integration tests/e2e

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

crds: install  ## After a change under operator/windlass/api
	$(BIN)/windlass crds --dir crds

lock:  ## After a change of dependencies. Needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev pyproject.toml -o constraints.txt

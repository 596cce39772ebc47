PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench ecosystem fuzz docs gpu-check matrix

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

ecosystem: $(VENV)/.installed-ecosystem
	$(BIN)/python -m benchmarks.ecosystem $(ARGS)

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

fuzz: $(VENV)/.installed
	PYTHONPATH=tests $(BIN)/python -m fuzz $(ARGS)

matrix:
	tools/matrix.sh oldest
	tools/matrix.sh newest
	tools/matrix.sh emulated

# It installs nothing, so that it can run without a network.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) tools/gpu_check.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@

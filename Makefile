PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint reference clean

demo: $(VENV)/.installed
	@mkdir -p build
	$(BIN)/cbptool split sample_data/credit.csv build/train.csv build/test.csv --label status
	$(BIN)/cbptool train build/train.csv --label status --init auto -o build/model.h5
	$(BIN)/cbptool eval build/test.csv -m build/model.h5
	$(BIN)/cbptool train build/train.csv --label status --init auto -k 6 | $(BIN)/cbptool rules

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: $(VENV)/.installed
	$(BIN)/python docs/reference.py > docs/commands.md
	$(BIN)/python -m cbptool.compiling.first_run

clean:
	rm -rf build dist $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ $(VENV)/.installed

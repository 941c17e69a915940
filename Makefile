PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint reference clean

demo: $(VENV)/.installed
	@mkdir -p build
	$(BIN)/cbptool split sample_data/penguins.csv build/train.csv build/test.csv
	$(BIN)/cbptool train build/train.csv --init vq -o build/model.h5
	$(BIN)/cbptool eval build/test.csv -m build/model.h5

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

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: install demo test test-faults test-presets test-train lint

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/ral-ray run demo

test: $(READY)
	$(BIN)/pytest

test-faults test-presets test-train: test-%: $(READY)
	$(BIN)/pytest -m $*

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

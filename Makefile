PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
DATA ?= data
PEER := .venv/peer

.PHONY: install demo pretrain study bench bench-gpu bench-labels bench-long bench-scale test test-browser test-faults test-gpu test-presets test-train lint

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/ral-ray run demo

pretrain: $(READY)
	$(BIN)/ral-ray pretrain pretrain data.root=$(DATA)
	cp runs/pretrain/policy.json ral_ray/strategies/ral_plus/

study: $(READY)
	$(BIN)/python -m benchmarks.study $(DATA) runs/study
	$(BIN)/ral-ray run claims data.root=$(DATA)
	$(BIN)/python reports/collect.py runs

$(PEER)/installed: benchmarks/peers/requirements.txt | $(READY)
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --requirement $<
	touch $@

bench: $(READY) $(PEER)/installed
	$(BIN)/python -m benchmarks.against_peer $(PEER)/bin/python

bench-long: $(READY) $(PEER)/installed
	$(BIN)/python -m benchmarks.against_peer $(PEER)/bin/python --long $(DATA)/arxiv

bench-labels: $(READY) $(PEER)/installed
	$(BIN)/python -m benchmarks.study $(DATA) runs/study
	$(BIN)/python -m benchmarks.labels_needed $(PEER)/bin/python $(DATA) runs/study

bench-gpu: $(READY)
	$(BIN)/python -m benchmarks.gpu

bench-scale: $(READY)
	$(BIN)/python -m benchmarks.scale

test: $(READY)
	$(BIN)/pytest

test-browser test-faults test-gpu test-presets test-train: test-%: $(READY)
	$(BIN)/pytest -m $*

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test bench

repro: .venv/installed
	@git rev-parse --git-dir >/dev/null 2>&1 || git init --quiet
	dvc repro
	@fedloom summary

test: .venv/installed
	ruff check .
	ruff format --check .
	mypy
	pytest --numprocesses=2 --dist=loadgroup

bench: .venv/installed
	.venv/bin/python -m pip install --quiet --editable '.[bench]'
	.venv/bin/python -m benchmarks.throughput $(if $(wildcard data/store),--store data/store) $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	@touch $@

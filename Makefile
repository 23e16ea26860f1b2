PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

# The file's name reaches the shell only as a variable, so any character in it is safe.
export DEMO_FILE := $(value BVH)
unexport BVH
# Pip compiles nothing here, so what is imported must be compiled once and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-slow lint smoke bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifdef GPU
	$(PIP) --editable '.[fbx,gpu,viewer]'
else
	sh install-cpu-torch.sh $(BIN)/python
	$(PIP) --editable '.[fbx,viewer]'
endif
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@

demo: .venv/installed
	@file=$${DEMO_FILE:-$$($(BIN)/python -m mocaptk.stages.ingest.samples out)}; \
	name=$$(basename -- "$$file"); \
	$(BIN)/mocaptk simulate --out "out/$${name%.*}.mp4" -- "$$file"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/time_to_walk.py
	$(BIN)/python benchmarks/index.py

smoke:
	PYTHON=$(PYTHON) bash .ci/smoke

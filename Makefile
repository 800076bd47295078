PYTHON ?= python3
BIN := .venv/bin
# Two peers need a newer Python. uv finds or fetches one, but stops at a pyenv shim that is not active.
PEER_PATH := $(addsuffix :,$(lastword $(wildcard $(HOME)/.pyenv/versions/3.13.*/bin)))

.PHONY: demo test test-install lint bench

demo: .venv/demo
	$(BIN)/surepick demo

test: lint
	$(BIN)/python -m tests.warm
	$(BIN)/pytest -q -n 2

test-install: .venv/dev
	SUREPICK_TEST_INSTALL=1 $(BIN)/pytest -q tests/test_packaging.py

bench: export SUREPICK_SHARED ?= $(abspath ../shared)
bench: .venv/dev
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --group peers
	PATH="$(PEER_PATH)$$PATH" $(BIN)/python -m benchmarks $(SECTIONS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/demo: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e '.[demo]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e '.[all]' --group dev
	touch $@

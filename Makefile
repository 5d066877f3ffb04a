PYTHON ?= python3
BIN := .venv/bin

.PHONY: test build

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1" maturin
	touch $@

build: .venv/ready
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --quiet --extras plot,formats,anndata

test: build
	$(BIN)/pip install --quiet --group test --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --quiet --all-targets -- -D warnings
	cargo test --quiet --release --package nullstraw-core
	$(BIN)/pytest -n auto

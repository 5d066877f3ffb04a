# Each target does all of its own set-up, in .venv. It needs Python 3.11 or later and Rust.
PYTHON ?= python3
BIN := .venv/bin
EXTRAS := plot,formats,anndata
MATURIN := PIP_QUIET=1 PATH="$(CURDIR)/$(BIN):$$PATH" VIRTUAL_ENV="$(CURDIR)/.venv" maturin

export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo build build-all lint test test-oldest test-newest wheels test-install docs bench \
	licences calibration scoreboard clean
.NOTPARALLEL:
.DELETE_ON_ERROR:

demo: build
	$(BIN)/nullstraw demo

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"

# .venv/with-NAME stands for the dependency group NAME of pyproject.toml.
.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@

build: .venv/with-build
	$(MATURIN) develop --release --quiet

build-all: .venv/with-build
	$(MATURIN) develop --release --quiet --extras $(EXTRAS)

lint: build-all .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/stubtest nullstraw._core --allowlist .ci/stubtest-allowlist --mypy-config-file pyproject.toml
	cargo fmt --check
	cargo clippy --quiet --all-targets -- -D warnings
	$(BIN)/python .ci/crate_licences.py | cmp - licenses/RUST-CRATES.txt  # if not: make licences

licences:
	$(PYTHON) .ci/crate_licences.py > licenses/RUST-CRATES.txt

test: lint docs .venv/with-test
	cargo test --quiet --release --package nullstraw-core
	$(BIN)/pytest -n auto

# The oldest and the newest versions that pyproject.toml allows, each in a new environment.
# `make test-newest TEST_PYTHON=python3.13` picks the interpreter.
TEST_PYTHON ?= $(PYTHON)
# Old matplotlib calls names that pyparsing 3.3 warns of, and warnings fail the tests.
test-oldest: VERSIONS := --resolution lowest-direct "pyparsing>=3.2,<3.3"
test-newest: VERSIONS := --resolution highest
test-oldest test-newest: .venv/with-versions
	$(BIN)/uv venv --quiet --clear --python $(TEST_PYTHON) .venv/$@
	$(BIN)/uv pip install --quiet --python .venv/$@ --compile-bytecode $(VERSIONS) \
		--editable ".[$(EXTRAS)]" --group test
	.venv/$@/bin/pytest -n auto

# Zig links against an old glibc, so the wheel is manylinux without Docker.
wheels: .venv/with-wheels
	rm -rf dist
	$(MATURIN) sdist --out dist
	$(MATURIN) build --release --locked --out dist \
		--zig --compatibility manylinux2014 --target x86_64-unknown-linux-gnu

test-install: wheels
	PYTHON=$(PYTHON) .ci/check-install

docs: .venv/with-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# `make bench TABLES=cli` runs only the tables whose names start so.
bench: build-all .venv/with-bench
	$(BIN)/python -m benches.speed $(TABLES)

calibration: build
	$(BIN)/python -m benches.calibration $(TABLES)

# `make scoreboard OPTIONS=--cases` shows each case, and OPTIONS=--tuning the tuning data.
scoreboard: build-all .venv/with-bench
	$(BIN)/python -m benches.scoreboard $(OPTIONS)

clean:
	rm -rf .venv dist site target python/nullstraw/_core*.so

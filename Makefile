PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: install run test lint bench generate e2e demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q webhook
	touch $@

run: install
	$(BIN)/plimsoll serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses=auto --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m tests.bench $(ARGS)

# The values schema, docs/values.md, docs/rules.md and deploy/plimsoll.yaml. Needs helm.
generate: install
	$(BIN)/python charts/generate.py
	$(BIN)/python docs/generate.py

# These two need docker, kind, kubectl and helm. deploy/kind/cluster lists what they read from
# the environment.
e2e: install
	trap 'deploy/kind/cluster down plimsoll-e2e' EXIT; trap 'exit 130' INT TERM; \
	deploy/kind/cluster up plimsoll-e2e && $(BIN)/pytest tests/e2e $(ARGS)

demo:
	deploy/kind/demo

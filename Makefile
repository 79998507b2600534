PYTHON ?= python3
BIN := .venv/bin
NODE_BIN := .ci/node_modules/.bin

.PHONY: lab test test-all lint bench gpu

lab: .venv/has-gkviz
	$(BIN)/gkviz lab $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto -m "not corpus" $(ARGS)

test-all: test
	$(BIN)/pytest -n auto -m corpus $(ARGS)

lint: .venv/has-lint $(NODE_BIN)/tsc
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/biome check --error-on-warnings --config-path .ci widgets
	$(NODE_BIN)/tsc --project .ci

bench: .venv/has-bench
	$(BIN)/python benchmarks/kernels.py $(ARGS)

gpu:
	PYTHON=$(PYTHON) benchmarks/gpu.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each stamp file says that the environment has the project, or one of its extras.
.venv/has-gkviz: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ .venv/has-gkviz

$(NODE_BIN)/tsc: .ci/package.json
	npm install --prefix .ci --no-package-lock --no-audit --no-fund
	touch $@

PYTHON ?= python3
BIN := .venv/bin
NODE_BIN := .ci/node_modules/.bin

BUNDLE := widgets/bundles/widget.js
ESBUILD := $(NODE_BIN)/esbuild --bundle --format=esm --target=es2023 --log-level=warning \
	--banner:js='// Generated from widgets/ by `make bundle`. Do not edit.'

.PHONY: lab test test-all lint bundle check-bundle bench gpu

lab: .venv/has-gkviz
	$(BIN)/gkviz lab $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto -m "not corpus" $(ARGS)

test-all: test
	$(BIN)/pytest -n auto -m corpus $(ARGS)

lint: .venv/has-lint $(NODE_BIN)/tsc check-bundle
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/biome check --error-on-warnings --config-path .ci widgets/*.js widgets/*.css
	$(NODE_BIN)/tsc --project .ci

# The bundle is committed, so that installing, running and testing need no Node.
bundle: $(NODE_BIN)/tsc
	$(ESBUILD) widgets/widget.js --outfile=$(BUNDLE)

check-bundle: $(NODE_BIN)/tsc
	@$(ESBUILD) widgets/widget.js | cmp -s - $(BUNDLE) || { echo "$(BUNDLE) is stale: run make bundle"; exit 1; }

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

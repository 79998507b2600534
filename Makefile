PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint

lab: .venv/has-gkviz
	$(BIN)/gkviz lab $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each stamp file says that the environment has the project, or one of its extras.
.venv/has-gkviz: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ .venv/has-gkviz

PYTHON ?= python3
TASK ?= Start with 0, add 10, multiply by 2, then subtract 5
export TASK

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test pins

run: .venv/.local
	@$(BIN)/tachava run "$$TASK" $(FLAGS)

test: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest --quiet --numprocesses 2

# Records the versions that are installed as the tested ones.
pins: .venv/.dev
	$(BIN)/python -m pip list --format freeze --exclude tachava --exclude pip --exclude setuptools > constraints.txt

.venv/.local .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/python
	@echo "Installing tachava[$*] into .venv" >&2
	@$(INSTALL) --editable ".[$*]" >&2
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "tachava needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	@$(PYTHON) -m venv .venv

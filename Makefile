# PYTHON=/path/to/python picks the interpreter, and VENV its folder.
# ARGS goes to `worldstep run`, or to pytest.
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 2
INSTALLED := $(VENV)/.installed
# `make run` uses this, unless ARGS starts with a preset of its own.
PRESET := $(if $(filter-out -%,$(firstword $(ARGS))),,gscan)

.PHONY: install run test test-slow test-all lint smoke newest-tfx llm-tools

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard requirements/*.txt)
	PYTHON="$(PYTHON)" VENV="$(VENV)" bash scripts/install.sh
	touch $@

run: install
	$(BIN)/worldstep run $(PRESET) $(ARGS)

test: install
	$(PYTEST) --dist worksteal -m "not slow" $(ARGS)

test-slow: install
	$(PYTEST) --dist loadfile -m slow $(ARGS)

test-all: test test-slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

smoke: install
	bash scripts/smoke.sh

newest-tfx: install
	bash scripts/newest_tfx.sh

llm-tools: install
	bash scripts/llm_tools.sh

# PYTHON=/path/to/python picks the interpreter. ARGS goes to `worldstep run`, or to pytest.
BIN := .venv/bin
INSTALLED := .venv/.installed
# `make run` uses this, unless ARGS starts with a preset of its own.
PRESET := $(if $(filter-out -%,$(firstword $(ARGS))),,gscan)

.PHONY: install run test lint smoke

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard requirements/*.txt)
	PYTHON="$(PYTHON)" bash scripts/install.sh
	touch $@

run: install
	$(BIN)/worldstep run $(PRESET) $(ARGS)

test: install
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

smoke: install
	bash scripts/smoke.sh

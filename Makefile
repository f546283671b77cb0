# Each target does its own set-up, given only Python 3.11+ and make.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 3 --dist worksteal

# Each of pytest's processes would compile every test again, and each command its modules.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo quick test test-agents test-tools chaos lint

demo: .venv/product
	$(BIN)/wavecard demo $(ARGS)

# Tests that start no server, browser or command: the quickest, or all those in the path given as ARGS.
quick: .venv/tools
	$(BIN)/pytest --quick --numprocesses auto --dist worksteal $(ARGS)

test: .venv/tools
	$(PYTEST) $(ARGS)
	$(PYTEST) --postgres $(ARGS)

test-agents: .venv/tools
	sh tests/workers/agents/real-clis.sh $(ARGS)

test-tools: .venv/tools
	REAL_TOOLS=1 $(BIN)/pytest tests/workers/attempts/test_real_tools.py $(ARGS)

chaos: .venv/tools
	WAVECARD_TEST_CHAOS=long $(BIN)/pytest tests/chaos --capture=no $(ARGS)

bench: .venv/tools $(if $(filter peers,$(or $(ARGS),peers)),.venv/peers/bin/python)
	PEERS_PYTHON=.venv/peers/bin/python $(BIN)/python -m benchmarks $(ARGS)

.venv/peers/bin/python: | $(BIN)/python
	$(BIN)/python -m venv .venv/peers && .venv/peers/bin/pip install --quiet dbos

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "Wavecard needs Python 3.11 or later."; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/product

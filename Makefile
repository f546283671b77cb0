# Each target does its own set-up, given only Python 3.11+ and make.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python scripts/install.py
PYTEST := $(BIN)/pytest --dist worksteal

# Each of pytest's processes would compile every test again, and each command its modules.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo quick test test-agents test-tools test-upgrade chaos lint

demo: .venv/product
	$(BIN)/wavecard demo $(ARGS)

# Tests that start no server, browser or command: the quickest, or all those in the path given as ARGS.
quick: .venv/tools
	$(PYTEST) --numprocesses auto --quick $(ARGS)

test: .venv/tools
	$(PYTEST) --numprocesses 3 $(ARGS)
	$(PYTEST) --numprocesses 2 --postgres $(ARGS)

test-agents: .venv/tools
	sh tests/workers/agents/real-clis.sh $(ARGS)

test-tools: .venv/tools
	REAL_TOOLS=1 $(BIN)/pytest tests/workers/attempts/test_real_tools.py $(ARGS)

# The release to upgrade from is taken from git's history, and installed in a folder of its own.
RELEASE ?= 489f7a0
RELEASE_FOLDER ?= .venv/releases/$(RELEASE)

test-upgrade: .venv/tools $(RELEASE_FOLDER)/.venv/product
	WAVECARD_TEST_RELEASE=$(abspath $(RELEASE_FOLDER)) $(BIN)/pytest tests/stored/upgrade.py $(ARGS)

$(RELEASE_FOLDER)/.venv/product: | $(BIN)/python
	mkdir -p $(RELEASE_FOLDER)
	git archive $(RELEASE) | tar -x -C $(RELEASE_FOLDER)
	$(MAKE) -C $(RELEASE_FOLDER) .venv/product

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

# Nobody waits for the bytecode. It is there for a Python that has been told not to write any.
.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@nice -n 19 $(BIN)/python -m compileall -qq .venv/lib >/dev/null 2>&1 &
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/product

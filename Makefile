# Needs only Python 3.11+ and make. uv is fetched into .uv/ when it is not on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.uv/bin/uv)
BIN := .venv/bin
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints requirements.lock
QUESTION ?= What do 14 nights in the Heron cabin cost?

.PHONY: demo test test-lowest test-highest test-live lint studio peers lock

demo: .venv/.demo
	$(BIN)/reactgraph ask "$(QUESTION)" --docs examples/campsite

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Each in an environment of its own: our direct requirements at their floors, or all at their newest.
test-lowest: RESOLUTION := lowest-direct
test-highest: RESOLUTION := highest
test-lowest test-highest: test-%: | $(UV)
	$(UV) venv --quiet --clear --python 3.11 .venv-$*
	$(UV) pip install --quiet --python .venv-$*/bin/python --resolution $(RESOLUTION) \
		--editable '.[all,studio,community]'
	$(UV) pip install --quiet --python .venv-$*/bin/python --group dev
	.venv-$*/bin/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Real Ollama and llama.cpp servers, which micromamba installs into .servers/.
test-live: .venv/.dev
	$(BIN)/pytest -m live tests/live

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: .venv/.studio
	$(BIN)/langgraph dev $(ARGS)

# The other agents that benchmarks/ compares with.
peers: .venv/.dev
	$(INSTALL) --group peers

lock: | $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --group dev --group peers --universal \
		--python-version 3.11 --no-header --no-annotate --output-file requirements.lock

.venv/.demo: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[local,documents]'
	@touch $@

.venv/.studio: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[all,studio]'
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[all,studio,community]' --group dev
	@touch $@

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --python '>=3.11' .venv

.uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .uv uv || \
		{ $(PYTHON) -m venv .uv && .uv/bin/pip install --quiet uv; }

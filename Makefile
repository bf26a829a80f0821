PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --dist worksteal

export PATH := $(CURDIR)/.tools/bin:$(PATH)

# Without cached bytecode, each process that a test starts compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint docs bench corpus recipe constraints servers

demo: .venv/.base
	$(BIN)/python examples/demo.py $(ARGS)

# Three workers keep two cores busy, since some tests wait for a timeout or another process.
quick: .venv/.dev
	$(PYTEST) --numprocesses 3 --quick -rfE $(ARGS)

test: .venv/.dev servers
	$(PYTEST) --numprocesses 2 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# The manual as a site with search, in build/site.
docs: .venv/.dev
	$(BIN)/python scripts/write_reference.py
	$(BIN)/mkdocs build

bench: .venv/.dev
	$(BIN)/python benchmarks/own_cost.py
	$(BIN)/python benchmarks/state_speed.py
	$(BIN)/python benchmarks/eval_speed.py
	$(BIN)/python benchmarks/serving.py
	$(BIN)/python benchmarks/speed.py

corpus: .venv/.dev servers
	$(BIN)/python examples/build_corpus.py --android $(ANDROID)

# From recording to an exported model and its report. Run it again to resume.
recipe: .venv/.dev
	$(BIN)/nextstate record terminal --episodes 150 --seed 5000 --out runs/shell/recorded.jsonl
	$(BIN)/nextstate curate runs/shell/recorded.jsonl --shares cpt=80,sft=0,rl=0,test=20 --out runs/shell
	$(BIN)/nextstate train recipe recipes/shell.yaml --out runs/recipe

servers:
	PYTHON=$(PYTHON) scripts/install-reference-servers

# Pins whatever .venv holds. Upgrade packages there first, then run this.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nextstate needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,android,dask,desktop,gymnasium,train,web]'
	@touch $@ .venv/.base

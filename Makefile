# Every target sets up what it needs in $(VENV), from the versions in constraints.txt.

PYTHON ?= python3
VENV ?= .venv
EXTRAS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt

# Users' paths reach the shell through the environment, so that no character in them is ever code.
override DATA := $(value DATA)
override OUT := $(value OUT)
export DATA OUT CLUSTER JOBS

NEEDED_EXTRAS := $(sort $(EXTRAS) \
	$(if $(filter slurm pbs lsf sge,$(CLUSTER)),jobqueue) \
	$(if $(findstring s3://,$(DATA) $(OUT)),s3) \
	$(if $(findstring sftp://,$(DATA) $(OUT)),sftp) \
	$(if $(filter http://% https://%,$(DATA)),http))
ALL_EXTRAS := $(addprefix --extra ,http jobqueue s3 sftp tokenizers)
BASE := $(VENV)/.base $(NEEDED_EXTRAS:%=$(VENV)/.extra-%)
WHERE := $${CLUSTER:+--cluster "$$CLUSTER"} $${JOBS:+--jobs "$$JOBS"}

.PHONY: help env convert validate browse test test-slow test-lowest test-newest fuzz soak lint format bench \
	docs screenshot constraints
.PRECIOUS: $(VENV)/.extra-% $(VENV)/.group-%

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' Makefile

env: $(BASE) ## Install and compile everything now, for nodes with no internet: [EXTRAS="s3 jobqueue"]
	@$(BIN)/python -m shardwright.geometry.precompile

convert: $(BASE) ## Make shards: DATA=... [OUT=...] [CLUSTER=slurm JOBS=8] [ARGS=...]; with no DATA, a demo
ifeq ($(DATA),)
	@exec $(BIN)/shardwright demo $${OUT:+"$$OUT"} $(WHERE) $(ARGS)
else
	@exec $(BIN)/shardwright convert "$$DATA" $${OUT:+"$$OUT"} $(WHERE) $(ARGS)
endif

validate: $(BASE) ## Check shards: [DATA=...] [ARGS=...]
	@exec $(BIN)/shardwright validate "$${OUT:-$${DATA:-demo}}" $(WHERE) $(ARGS)

browse: $(BASE) ## Look inside shards: [DATA=...]
	@exec $(BIN)/shardwright browse "$${OUT:-$${DATA:-demo}}" $(ARGS)

test: $(VENV)/.group-test ## Run the quick tests
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

test-slow: $(VENV)/.group-test $(VENV)/.group-slow ## Run the tests with real servers and peer libraries
	$(BIN)/pytest -m slow --timeout 1200 $(ARGS)

test-lowest: | $(BIN)/uv ## Run the quick tests on the oldest dependencies that pyproject.toml allows
	@$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-lowest
	@$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct pyproject.toml \
		$(ALL_EXTRAS) > $(VENV)-lowest/lowest.txt
	@$(BIN)/uv pip install --quiet --python $(VENV)-lowest --compile-bytecode \
		--requirements $(VENV)-lowest/lowest.txt --editable . --group test
	$(VENV)-lowest/bin/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

test-newest: ## Run the quick tests on the newest Python, which micromamba installs
	@test -d $(VENV)-python || micromamba create --yes --quiet --prefix ./$(VENV)-python --channel conda-forge python=3.15
	$(MAKE) test VENV=$(VENV)-newest PYTHON=$(VENV)-python/bin/python

fuzz: $(VENV)/.group-test $(VENV)/.group-fuzz ## Fuzz the parsers and kernels: [ARGS="tar csv --seconds 600"]
	$(BIN)/python -m fuzz $(ARGS)

soak: $(VENV)/.group-test ## Kill the writing commands 1,000 times, and fail each read and write in every way
	$(BIN)/python -m tests.soak $(ARGS)
	EVERY_FAULT=1 $(BIN)/pytest -m slow --timeout 0 tests/test_io_faults.py

lint: $(VENV)/.group-test $(VENV)/.group-lint ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.group-lint ## Format the code
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

bench: $(VENV)/.group-bench ## Time shardwright beside its peers: [BENCH=convert] names a file in benchmarks/
	$(BIN)/python -m benchmarks.$(or $(BENCH),convert) $(ARGS)

docs: $(BASE) ## Write docs/findings.md and docs/reference.md from the source
	$(BIN)/python -m scripts.findings_page > docs/findings.md
	$(BIN)/python -m scripts.reference_page > docs/reference.md

screenshot: $(VENV)/.group-test $(VENV)/.group-slow ## Draw the pictures in docs/images
	$(BIN)/python -m scripts.screenshot
	$(BIN)/python -m scripts.dashboard_picture
	$(BIN)/python -m scripts.targets_picture

constraints: | $(BIN)/uv ## Pin the dependencies again: [ARGS=--upgrade]
	$(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 --no-header --no-annotate \
		$(ALL_EXTRAS) $(addprefix --group ,test lint slow bench) \
		--output-file constraints.txt $(ARGS)

$(BIN)/uv:
	@echo "Setting up $(VENV), once." >&2
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("shardwright needs Python 3.11 or later. Name one with PYTHON=...")'
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --quiet --disable-pip-version-check uv==0.13.15

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/uv
	@$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q converter tui
	@touch $@

$(VENV)/.extra-%: $(VENV)/.base
	@$(INSTALL) --requirements pyproject.toml --extra $*
	@touch $@

$(VENV)/.group-%: $(VENV)/.base
	@$(INSTALL) --requirements pyproject.toml $(ALL_EXTRAS) --group $*
	@touch $@

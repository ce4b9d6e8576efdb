PYTHON ?= python3
BIN := .venv/bin
# Editors and mypy follow these; setuptools maps the same folders when it builds.
LINKS := kubewake/analytics kubewake/ingest kubewake/sql

# Without cached bytecode, each worker and each command that a test starts compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo services test lint docs notebook bench pins

demo: .venv/.installed
	$(BIN)/kubewake demo

services: .venv/.dev-installed
	$(BIN)/python -m tests.harness.fetch

# Planning queries makes many small allocations, which tcmalloc serves much faster than glibc does.
test: services
	LD_PRELOAD=$(realpath .services/conda/lib/libtcmalloc_minimal.so) \
		$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint --processes 2 sql analytics

docs: .venv/.dev-installed
	$(BIN)/python -m docs.generate_commands
	$(BIN)/python -m docs.generate_detectors
	$(BIN)/python -m docs.generate_schema

notebook: .venv/.installed
	$(BIN)/pip install --quiet --constraint requirements.txt jupyterlab vl-convert-python
	$(BIN)/jupyter lab --ip=127.0.0.1 notebooks

bench: services
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. A lock file would hold a registry's address, so versions are pinned without one.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra s3 --extra dask --extra dev pyproject.toml -o requirements.txt

define create_venv
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kubewake needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
endef

.venv/.installed: pyproject.toml requirements.txt | $(LINKS)
	$(create_venv)
	@echo "Installing into .venv, which takes a minute or so"
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	@touch $@

# uv installs the developers' tools in a fraction of pip's time.
.venv/.dev-installed: pyproject.toml requirements.txt | $(LINKS)
	$(create_venv)
	$(BIN)/pip install --quiet uv==0.14.0
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --requirement requirements.txt --editable .
	@touch .venv/.installed $@

$(LINKS):
	ln -s ../$(@F) $@

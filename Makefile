PYTHON ?= python3
BIN := .venv/bin
# An editable install compiles only the libraries. Where Python may write no bytecode, each command would compile the rest.
COMPILE := $(BIN)/python -m compileall -q app edge-agent runtime schemas services

.PHONY: demo stack test lint lock schemas dashboards bench

demo: .venv/.run
	$(BIN)/fleetwhy demo

# With exec, the SIGTERM that make passes on reaches the stack and not a shell.
stack: .venv/.run
	exec $(BIN)/python -m fleetwhy.stack $(if $(PROJECT),--project "$(PROJECT)")

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/.run
	$(BIN)/python -m fleetwhy_runtime.specs schemas

dashboards: .venv/.dev
	$(BIN)/python -m deploy.grafana

# Each exits with status 1 on a missed target, and the others still run.
BENCHMARKS ?= analyze agent_rows agent kafka monitor footprint commands backups generate_growth
bench: .venv/.dev
	status=0; for each in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$each || status=1; done; exit $$status

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fleetwhy needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.run: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints requirements.lock --editable .
	$(COMPILE)
	touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints requirements.lock --editable '.[dev]'
	$(COMPILE)
	touch $@

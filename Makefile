# Every target makes its own virtual environment, and installs again when pyproject.toml changes.
NEW_ENOUGH = -c 'import sys; sys.exit(sys.version_info < (3, 14))'
# orjson and rocksdict have no builds for later versions yet, so that of .python-version comes first.
PYTHON ?= $(shell for p in python$$(cat .python-version) python3; do \
	$$p $(NEW_ENOUGH) 2>/dev/null && echo $$p && break; done)
KAFKA_PORT ?= 9092
WORKERS ?= 3
BIN = .venv/bin
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test lint kafka bench chaos

help:  ## list the targets; ARGS=... passes options to demo, test, bench and chaos
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-6s %s\n", $$1, $$2}' Makefile

demo: .venv-demo/.installed  ## the whole product on an embedded broker, with simulated traffic
	@.venv-demo/bin/streameval demo $(ARGS)

test: .venv/.installed  ## the tests; those on real Kafka need Docker, or Java 25 and Maven
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup $(ARGS)

lint: .venv/.installed  ## style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.installed  ## a throwaway Apache Kafka broker on 127.0.0.1:KAFKA_PORT (9092)
	@exec $(BIN)/python -m tests.support.broker $(KAFKA_PORT)

bench: .venv/.installed  ## the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.installed  ## the long fault run
	$(BIN)/python -m tests.chaos $(ARGS)

.venv/.installed: EXTRAS = [test,lint]
.venv/.installed .venv-demo/.installed: pyproject.toml
	@test -x $(@D)/bin/pip || { \
		"$(PYTHON)" $(NEW_ENOUGH) 2>/dev/null || { \
			echo "streameval needs Python 3.14. Install it, or name it: make PYTHON=/path/to/python" >&2; \
			exit 1; }; \
		"$(PYTHON)" -m venv $(@D); }
	@echo "Installing into $(@D)..."
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS)'
	@touch $@

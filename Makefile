PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-spark test-oracle test-calibration bench figures

demo: $(VENV)/.has-kofn
	$(BIN)/kofn 7/10 --above 0.5

test: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -n 2
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

test-spark: $(VENV)/.has-test $(VENV)/.has-spark
	$(BIN)/pytest -q -m spark

test-oracle: $(VENV)/.has-test
	$(BIN)/python -m tests.reference.random_cases $(ARGS)

test-calibration: $(VENV)/.has-test
	$(BIN)/python -m tests.calibration $(ARGS)

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

figures: $(VENV)/.has-test
	$(BIN)/python -m tests.docs.redraw

$(VENV)/.has-kofn: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: $(VENV)/.has-kofn
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

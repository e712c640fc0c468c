PYTHON ?= python3
# `make test STATSMODELS=0.14.6` uses that release, in an environment of its own.
STATSMODELS ?= 0.15.0
VENV := .venv$(if $(filter-out 0.15.0,$(STATSMODELS)),-$(STATSMODELS))
BIN := $(VENV)/bin

.PHONY: parity test test-oldest test-r browser lint wheel docs fixtures bench

parity: $(VENV)/ready
	@$(BIN)/lmparity run

test: $(VENV)/ready
	$(BIN)/pytest -q -n auto --dist loadfile

# The oldest release of each library that pyproject.toml admits.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/pytest -q -n auto --dist loadfile

# Needs R, with the packages that docs/subjects.md lists.
test-r: $(VENV)/ready
	$(BIN)/pytest -q -m live_r parity_tests/selftests/harness/test_r_live.py parity_tests/selftests/book/test_book_calls.py
	$(BIN)/lmparity run --subject r

# Needs Chromium, as `chromium` on the PATH or named in the variable CHROMIUM.
browser: $(VENV)/ready
	$(BIN)/pytest -q -m browser parity_tests/selftests/book/test_browser.py

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the wheel in a new environment, and runs the README's examples outside the checkout.
wheel: $(VENV)/ready
	$(BIN)/pytest -q -m wheel

docs: $(VENV)/ready
	$(BIN)/python -m parity_tests.reports.pages docs
	$(BIN)/python -m parity_tests.book.convention_examples > docs/conventions.md

# Needs R, with the packages that fixtures/README.md lists.
fixtures: $(VENV)/ready
	Rscript fixtures/mixed.R
	Rscript fixtures/formulas.R
	Rscript fixtures/conventions.R
	Rscript fixtures/inference.R
	$(BIN)/python fixtures/record_r.py

bench: export OPENBLAS_NUM_THREADS = 1
bench: export OMP_NUM_THREADS = 1
bench: $(VENV)/ready
	$(BIN)/python benchmarks/linear_speed.py
	$(BIN)/python benchmarks/mixed_speed.py
	$(BIN)/python benchmarks/mixed_speed.py --sweep
	$(BIN)/python benchmarks/command_speed.py
	$(BIN)/python benchmarks/check_speed.py

.venv-oldest/ready: pyproject.toml constraints-oldest.txt
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install -q -c constraints-oldest.txt -e ".[dev]"
	touch $@

$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]" statsmodels==$(STATSMODELS)
	touch $@

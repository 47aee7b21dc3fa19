PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench clean

demo: .venv/.ready
	$(BIN)/fewdims pca sample:digits -k 10 --plot digits.png --report digits.html

test: .venv/.ready-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile

# The two variables would hold the peers to an older BLAS kernel. CASES picks cases by name.
bench: .venv/.ready-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(CASES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.ready-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

clean:
	rm -rf .venv digits.png digits.html

PYTHON ?= python3
BIN := .venv/bin
# Kernels are tested with bounds checks. Two test processes share the cores, so BLAS gets one thread in each.
CHECKED := NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.numba_cache OPENBLAS_NUM_THREADS=1

.PHONY: demo test docs bench clean

demo: .venv/.ready
	$(BIN)/fewdims pca sample:digits -k 10 --plot digits.png --report digits.html

test: .venv/.ready-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CHECKED) FEWDIMS_VECTOR_BYTES=32 $(BIN)/pytest -q -n 2 --dist loadfile
	$(CHECKED) FEWDIMS_VECTOR_BYTES=64 $(BIN)/pytest -q -n 2 tests/kernels/test_table.py

# A warning, such as a broken link or a missing docstring, fails the build.
docs: .venv/.ready-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs auto docs docs/_build/html
	@echo "The manual is at docs/_build/html/index.html"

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
	rm -rf docs/_build docs/reference .venv .numba_cache digits.png digits.html

PYTHON ?= python3
BIN := .venv/bin

# Kernels are tested with bounds checks. Test processes share the cores, so each gets one thread. They also
# share cached bytecode, and glibc keeps the memory that they free, which spares a tenth of their time.
CHECKED := env -u PYTHONDONTWRITEBYTECODE NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.numba_cache \
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
# SlipCover puts probes in the bytecode, which Numba cannot compile and Dask cannot send to its workers.
KERNELS := *kernels.py,*compiled.py,*/kernels/simd/*
COMPILED := $(KERNELS),*/buffers.py,*/centroid_state.py,*/lance_williams.py,*/multiplicative.py
ON_A_CLUSTER := tests/storage tests/cli/test_large.py::test_on_a_cluster

.PHONY: demo test test-covered test-uncovered test-lowest lint docs bench clean

demo: .venv/.ready
	$(BIN)/fewdims pca sample:digits -k 10 --plot digits.png --report digits.html

test: .venv/.ready-test .venv/.ready-docs
	@$(MAKE) --no-print-directory --keep-going --jobs 3 $(if $(filter output-sync,$(.FEATURES)),--output-sync) \
		test-covered lint test-uncovered docs
	@awk 'END { print "Line coverage: " $$NF "%. coverage.txt lists the lines that no test ran." }' coverage.txt

test-covered: .venv/.ready-test
	$(CHECKED) FEWDIMS_VECTOR_BYTES=32 $(BIN)/python -m slipcover --source src/fewdims --omit '$(COMPILED)' \
		--out coverage.txt -m pytest -q -n 2 --dist worksteal $(addprefix --deselect=,$(ON_A_CLUSTER))

# The kernels' other vector width, and the tests that SlipCover cannot watch.
test-uncovered: .venv/.ready-test
	$(CHECKED) FEWDIMS_VECTOR_BYTES=64 $(BIN)/pytest -q tests/kernels/test_table.py $(ON_A_CLUSTER)

# Each dependency at the lowest version that pyproject.toml allows, and the test tools at the newest that fit.
test-lowest: .venv/.ready-test
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install -q --python .venv-lowest --resolution lowest-direct -e ".[anndata,dask,onnx]"
	$(BIN)/uv pip freeze -q --python .venv-lowest --exclude-editable > .venv-lowest/pins.txt
	$(BIN)/uv pip install -q --python .venv-lowest --constraints .venv-lowest/pins.txt -e ".[test]"
	$(CHECKED) .venv-lowest/bin/pytest -q -n 2 --dist worksteal $(TESTS)

lint: .venv/.ready-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
	rm -rf docs/_build docs/reference .venv .venv-lowest .numba_cache coverage.txt digits.png digits.html

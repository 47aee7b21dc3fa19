"""Each job's kernels against its portable backend. CI runs it with bounds checks, at both vector widths."""

import numpy as np
import pytest

from fewdims.kernels.table import JOBS, job_named


@pytest.mark.parametrize(
    ("name", "variant"), [(name, variant) for name in JOBS for variant in job_named(name).variants]
)
def test_kernels_agree_with_the_portable_backend(name, variant):
    job = job_named(name)
    assert job.name == name
    found = job.example(job.compiled(), variant)
    # A job that is a kernel alone must at least repeat itself; its family's tests check its values.
    expected = job.example(job.portable or job.compiled(), variant)
    assert len(found) == len(expected) > 0
    for ours, reference in zip(found, expected, strict=True):
        assert np.isfinite(reference).all()
        if np.asarray(reference).dtype.kind != "f":
            np.testing.assert_array_equal(ours, reference)
            continue
        single = "float32" in variant or np.asarray(reference).dtype == np.float32
        tolerance = (1e-4 if single else 1e-9) * np.abs(reference).max()
        np.testing.assert_allclose(ours, reference, rtol=0, atol=tolerance)

"""Going away: use `fewdims.kernels.csr`."""

import numpy as np

from fewdims.kernels.csr import csr_arrays

rows_of = csr_arrays
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

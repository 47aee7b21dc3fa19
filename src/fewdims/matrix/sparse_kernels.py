"""Going away: use `fewdims.kernels.csr`."""

import numpy as np

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

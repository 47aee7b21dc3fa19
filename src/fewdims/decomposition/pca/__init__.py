"""Principal component analysis and the truncated SVD. Import the estimators from `fewdims.decomposition`."""

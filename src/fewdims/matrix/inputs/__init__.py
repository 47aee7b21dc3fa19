"""Whatever users pass as data, weights or targets, as matrices and vectors."""

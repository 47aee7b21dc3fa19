"""Non-negative matrix factorisation, X ≈ W·H, under Frobenius or Kullback-Leibler loss."""

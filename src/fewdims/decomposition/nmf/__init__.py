"""Non-negative factors X ≈ W·H, under Frobenius or Kullback-Leibler loss."""

from .factorize import Factors, Objective, factorize, solve_weights
from .layout import Penalty
from .survey import Survey, column_sums, survey

__all__ = ["Factors", "Objective", "Penalty", "Survey", "column_sums", "factorize", "solve_weights", "survey"]

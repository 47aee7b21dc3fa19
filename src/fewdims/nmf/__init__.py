"""Non-negative factors X ≈ W·H, under Frobenius or Kullback-Leibler loss."""

from .factorize import Factors, Objective, factorize, solve_weights
from .layout import Penalty
from .survey import Survey, survey

__all__ = ["Factors", "Objective", "Penalty", "Survey", "factorize", "solve_weights", "survey"]

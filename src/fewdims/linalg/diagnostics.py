"""How a decomposition was found, and how good it is."""

import warnings
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Diagnostics:
    """How a decomposition was found.

    Attributes
    ----------
    route : str
        "direct", "gram" or "lanczos"; "triangle" for batches; "em" for missing cells.
    reason : str
        Why that route ran, and any hand-over on the way.
    passes : int
        Passes over the data, not counting the one that gives scores, or any further ones that chose the rank.
    residual : float
        The largest ‖Cv − λv‖ / λ₁ of any axis, before rounding to the output's dtype.
    measured : bool
        Whether ``residual`` comes from the iteration, rather than from a bound on rounding errors.
    """

    route: str
    reason: str
    passes: int
    residual: float
    measured: bool

    def __str__(self) -> str:
        passes = f"{self.passes} pass{'' if self.passes == 1 else 'es'}"
        residual = f"residual {'' if self.measured else 'under '}{self.residual:.0e}"
        return f"Route: {self.route} ({self.reason}); {passes} over the data; {residual}."


@dataclass(frozen=True)
class Spectrum:
    """What a route returns: descending singular values, and right singular vectors as columns."""

    values: np.ndarray
    vectors: np.ndarray
    passes: int
    residual: float
    measured: bool = False
    remark: str = ""
    left: np.ndarray | None = None  # the left vectors, where the route found them on the way


def warn_unconverged(message: str) -> None:
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=3)

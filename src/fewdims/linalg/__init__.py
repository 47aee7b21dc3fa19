"""Decompositions: the planner, its routes, and the functions on plain matrices."""

from .axes import orient, orthonormalize
from .decompose import Decomposition, decompose
from .diagnostics import Diagnostics, warn_unconverged
from .planner import Plan, choose_route, plan
from .square import eig, eigh, polar, sqrtm
from .svd import SVD, svd
from .symmetric import top_eigenpairs
from .triangle import Triangle

__all__ = [
    "SVD",
    "Decomposition",
    "Diagnostics",
    "Plan",
    "Triangle",
    "choose_route",
    "decompose",
    "eig",
    "eigh",
    "orient",
    "orthonormalize",
    "plan",
    "polar",
    "sqrtm",
    "svd",
    "top_eigenpairs",
    "warn_unconverged",
]

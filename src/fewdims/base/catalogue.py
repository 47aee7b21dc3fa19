"""Which classes a model file may name. They go by their bare names, so that moving one breaks no file."""

import pkgutil
import sys
from functools import lru_cache
from importlib import import_module
from typing import Any

import fewdims

from . import projector  # noqa: F401  # A model of any family may hold their classes.
from .estimator import Estimator

# These layers read, draw and print, and no model holds anything of theirs.
_NEVER_SAVED = ("cli", "io", "plot", "report")
_PUBLIC = frozenset(dir(fewdims))


def is_ours(kind: Any) -> bool:
    """Whether this is one of our estimators or frozen records."""
    if not isinstance(kind, type):
        return False
    package, layer, *_ = f"{kind.__module__}.".split(".")
    frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return package == "fewdims" and layer not in _NEVER_SAVED and (frozen or issubclass(kind, Estimator))


def classes_named(name: str, owner: type | None) -> list[type]:
    """Our classes of this name. ``owner`` is the estimator that holds one, whose package may define it."""
    if name in _PUBLIC and is_ours(public := getattr(fewdims, name)):
        return [public]
    if not (found := _loaded(name)) and owner is not None:
        package = import_module(owner.__module__.rpartition(".")[0])
        for module in pkgutil.iter_modules(package.__path__):
            import_module(f"{package.__name__}.{module.name}")
        found = _loaded(name)
    return found


def _loaded(name: str) -> list[type]:
    if not (found := _among_modules(name, len(sys.modules))):
        _among_modules.cache_clear()  # Another thread may be halfway through importing it.
    return found


@lru_cache(256)
def _among_modules(name: str, n_modules: int) -> list[type]:
    """The search is slow, and its answer changes only when modules are imported."""
    modules = [module for path, module in sys.modules.copy().items() if path.startswith("fewdims.")]
    return list(dict.fromkeys(vars(module)[name] for module in modules if is_ours(vars(module).get(name))))

"""A quick start for the program. The library never does any of this to a process that is not its own."""

import atexit
import gc
import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# scikit-learn and SciPy import these at once, and most commands never use them. They are half of a short run.
_SELDOM_USED = ("scipy.stats", "scipy.special", "numpy.f2py", "numpy.testing")


def start_quickly() -> None:
    # Collecting garbage as usual would take a sixth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, Postponer(*_SELDOM_USED))


class Postponer:
    """Answers the first import of these modules with a stand-in, which imports the real one when it is used.

    ``importlib.util.LazyLoader`` would not do, since a second ``import`` statement counts as a use there.
    Each module needs an ``__all__``.
    """

    def __init__(self, *names: str) -> None:
        self.names, self.lock = set(names), threading.Lock()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.names or not PathFinder.find_spec(name, path):
            return None
        self.names.discard(name)
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        name = stand_in.__name__

        def forward(attribute: str) -> Any:
            if attribute == "__file__":  # `inspect` asks every module for this.
                raise AttributeError(attribute)
            with self.lock:
                if sys.modules.get(name) is stand_in:
                    del sys.modules[name]
            return getattr(import_module(name), attribute)

        vars(stand_in)["__getattr__"] = forward

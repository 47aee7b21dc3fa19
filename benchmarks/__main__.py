"""``python -m benchmarks [WORD ...]`` runs the cases whose "file: name" holds any of the words."""

import pkgutil
import sys
from importlib import import_module

from . import cases
from .datasets import MissingData
from .harness import HEADER, blas_in_use, run


def main(words: list[str]) -> None:
    print(f"BLAS: {blas_in_use()}\n\n{HEADER}")
    for module in pkgutil.iter_modules(cases.__path__):
        for case in getattr(import_module(f"{cases.__name__}.{module.name}"), "CASES", []):
            if not words or any(word in f"{module.name}: {case.name}" for word in words):
                try:
                    print(run(case), flush=True)
                except (MissingData, ModuleNotFoundError) as reason:
                    print(f"| {case.name} | skipped: {reason} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

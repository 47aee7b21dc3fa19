"""``python -m benchmarks.survey [WORD ...]`` races the calls whose "file: input: call" holds any word.

The word ``growth`` picks the checks of ten times the input.
"""

import pkgutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from statistics import geometric_mean
from typing import Any

from benchmarks.datasets import MissingData
from benchmarks.harness import blas_in_use

from . import corners
from .measure import grow, race


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")  # Peers warn by the thousand that they stopped short.
    print(f"BLAS: {blas_in_use()}\n")
    _race_corners(words)
    if growths := [pair for pair in _listed("GROWTHS") if _is_picked(f"growth {pair[0]}", words)]:
        _print_header("Ten times the input", "The job grows", "Time grows", "Memory grows")
        for name, growth in growths:
            _print_row(name, *grow(growth))


def _race_corners(words: list[str]) -> None:
    """A word such as ``pca: tiny: fit`` picks an input by its start and a call by its end."""
    ratios: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    _print_header("Call", "Ratio", "fewdims", "Fastest peer", "Figure: ours, the peer's")
    for name, corner in _listed("CORNERS"):
        if not (_is_picked(name, words) or any(word.startswith(f"{name}:") for word in words)):
            continue
        try:
            for call in corner.calls():
                if _is_picked(f"{name}: {call.name}", words):
                    ratio, cells = race(call)
                    ratios[name.split(":")[0]].append((ratio, call.passes_through))
                    verdict = " SLOWER" * _is_slower(ratio, call.passes_through)
                    mark = " (passes through)" * call.passes_through
                    _print_row(f"{name}: {call.name}{mark}", f"{ratio:.2f}x{verdict}", *cells)
        except (MissingData, ModuleNotFoundError) as reason:
            _print_row(name, f"skipped: {reason}")
    if ratios:
        _summarise(ratios | {"all": [pair for pairs in ratios.values() for pair in pairs]})


def _summarise(ratios: dict[str, list[tuple[float, bool]]]) -> None:
    _print_header("File", "Calls", "Geometric mean", "Worst", "Slower than the peer")
    for file, pairs in ratios.items():
        counted = [ratio for ratio, passes_through in pairs if not passes_through]
        mean = f"{geometric_mean(counted):.2f}x" if counted else ""
        _print_row(file, len(pairs), mean, f"{min(pairs)[0]:.2f}x", sum(_is_slower(*pair) for pair in pairs))


def _is_slower(ratio: float, passes_through: bool) -> bool:
    return ratio < (0.9 if passes_through else 1)


def _listed(kind: str) -> Iterator[tuple[str, Any]]:
    for module in pkgutil.iter_modules(corners.__path__):
        for item in getattr(import_module(f"{corners.__name__}.{module.name}"), kind, []):
            yield f"{module.name}: {item.name}", item


def _is_picked(name: str, words: list[str]) -> bool:
    return not words or any(word in name for word in words)


def _print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def _print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

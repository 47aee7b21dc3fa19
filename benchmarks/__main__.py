"""``python -m benchmarks``: the table of all cases."""

import json
import pkgutil
import sys
import traceback
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

import click
import scipy.linalg  # noqa: F401  # Loads BLAS, so that its kernel can be named.
from threadpoolctl import threadpool_info

from . import families
from .case import Case, Unavailable
from .harness import Result, run
from .table import HEADER, is_worse, row


def all_cases() -> dict[str, Case]:
    """Every case, under the key "family: name, interface"."""
    return {
        f"{module.name}: {case.name}, {case.interface}": case
        for module in pkgutil.iter_modules(families.__path__)
        for case in import_module(f"{families.__name__}.{module.name}").CASES
    }


@click.command()
@click.argument("words", nargs=-1)
@click.option("--list", "only_list", is_flag=True, help="Name the cases, and run none.")
@click.option("--large", is_flag=True, help="Include the cases that take minutes.")
@click.option("--ours", is_flag=True, help="Time fewdims alone.")
@click.option("--save", type=Path, help="Add our figures to this JSON file.")
@click.option("--against", type=Path, help="Compare with the figures in this file, in place of the peers.")
def main(
    words: tuple[str, ...], only_list: bool, large: bool, ours: bool, save: Path | None, against: Path | None
) -> None:
    """Run the cases whose "family: name, interface" holds any of the WORDS, or all of them.

    The exit status is 1 if a case raises an error or gives a worse answer than the other side.

    \b
    To compare with another checkout:
        PYTHONPATH=../old/src python -m benchmarks --ours --save old.json
        python -m benchmarks --against old.json
    """
    cases = {
        key: case
        for key, case in all_cases().items()
        if (large or not case.large) and (not words or any(word in key for word in words))
    }
    if not cases:
        raise click.UsageError("No case matches. --list names them.")
    if only_list:
        print(*cases, sep="\n")
        return

    earlier = _read(against) if against else {}
    blas = {f"{info.get('architecture')} kernel, {info['num_threads']} threads" for info in threadpool_info()}
    print(f"BLAS: {'; '.join(sorted(blas))}\n\n{HEADER}")
    ratios, failed = {}, False
    for key, case in cases.items():
        try:
            result, other = run(case, with_peers=not (ours or against))
        except (Unavailable, ModuleNotFoundError) as reason:
            print(f"| {case.name} | {case.interface} | skipped: {reason} |", flush=True)
            continue
        except Exception as error:
            traceback.print_exc()
            print(f"| {case.name} | {case.interface} | **FAILED**: {type(error).__name__} |", flush=True)
            failed = True
            continue
        if save:
            _add(save, key, result)
        if against:
            case, other = replace(case, floor=None), earlier.get(key)
        if other is not None:
            ratios[key] = other.seconds / result.seconds
        failed |= is_worse(case, result, other)
        print(row(case, result, other), flush=True)

    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        print(f"\nGeometric mean of {len(ratios)} ratios: {geometric_mean(ratios.values()):.2f}x.")
        print(f"Lowest: {ratios[worst]:.2f}x ({worst}).")
    sys.exit(int(failed))


def _read(path: Path) -> dict[str, Result]:
    return {key: Result(path.stem, **figures) for key, figures in json.loads(path.read_text()).items()}


def _add(path: Path, key: str, result: Result) -> None:
    saved = json.loads(path.read_text()) if path.exists() else {}
    saved[key] = {"seconds": result.seconds, "accuracy": result.accuracy}
    path.write_text(json.dumps(saved, indent=1))


if __name__ == "__main__":
    main()

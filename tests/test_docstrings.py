"""Every public name has a whole numpydoc docstring, and every example in the source runs."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import fewdims as fd
from fewdims.base import Estimator

MODULES = ["fewdims", "fewdims.manifold", "fewdims.plot", "fewdims.preprocessing"]
# numpydoc's checks for sections that are missing, unknown or out of order, and for parameters and returns
# that are missing, surplus or untyped.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "SS06", "PR01", "PR02", "PR04", "PR10", "RT01", "YD01"}


def public_objects():
    """Each class and function by the first of its public names."""
    found = {fd.linalg.plan: "fewdims.linalg.plan"}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                found.setdefault(thing, f"{module.__name__}.{name}")
    return found


def public_members(kind):
    """The methods and properties that fewdims defines, each where its docstring comes from."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fewdims")]
    for name in {name for base in ours for name in vars(base) if not name.startswith("_")}:
        member = getattr(kind, name)
        if name.endswith("_request") or ":meta private:" in (inspect.getdoc(member) or ""):
            continue
        if callable(member) or isinstance(member, property | cached_property):
            owners = [base for base in ours if name in vars(base)]
            owner = next((base for base in owners if getattr(base, name).__doc__), owners[0])
            yield f"{owner.__module__}.{owner.__name__}.{name}"


OBJECTS = public_objects()
MEMBERS = {path for thing in OBJECTS if inspect.isclass(thing) for path in public_members(thing)}
SOURCES = [path for path in Path(fd.__file__).parent.rglob("*.py") if ">>> " in path.read_text("utf-8")]


def faults(path):
    found = validate(path)
    yield from (f"{path}: {text}" for code, text in found["errors"] if code in CHECKS)
    for name, kind, description in NumpyDocString(found["docstring"])["Parameters"]:
        if not description and not re.search("of shape|ignored", kind):
            yield f"{path}: {name} has no description"


def test_parameters_and_returns_are_documented():
    assert len(MEMBERS) > 100
    assert [fault for path in sorted({*OBJECTS.values(), *MEMBERS}) for fault in faults(path)] == []


def test_classes_and_functions_have_an_example_and_further_reading():
    lacking = []
    for thing, path in OBJECTS.items():
        sections = NumpyDocString(inspect.getdoc(thing))
        is_method = inspect.isclass(thing) and issubclass(thing, Estimator) and "preprocessing" not in path
        has_reading = sections["References"] or (sections["See Also"] and not is_method)
        if not (sections["Examples"] and has_reading):
            lacking.append(path)
    assert lacking == []


def test_fitted_attributes_are_documented():
    for kind in OBJECTS:
        if inspect.isclass(kind) and issubclass(kind, Estimator):
            fitted = {name for name in [*kind._state.entries, *dir(kind)] if re.fullmatch(r"[^_].*_", name)}
            documented = {*re.findall(r"\w+", kind.__doc__), "n_features_in_", "feature_names_in_"}
            assert fitted <= documented, kind


@pytest.mark.parametrize("source", sorted(SOURCES), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_examples_give_what_they_show(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = source.relative_to(Path(fd.__file__).parents[1]).with_suffix("").parts
    runner, finder = doctest.DocTestRunner(verbose=False), doctest.DocTestFinder()
    # With no globals, an example has to import what it uses, as its reader must.
    tests = finder.find(import_module(".".join(parts).removesuffix(".__init__")), globs={})
    assert any(test.examples for test in tests)
    assert sum(runner.run(test).failed for test in tests) == 0

"""Any estimator of ours to a tree of plain values, and back. ``fewdims.io.archive`` stores the tree."""

import math
import os
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache, cached_property
from inspect import signature
from typing import Any

import numpy as np

from fewdims.io.archive import read_archive, write_archive

from .catalogue import classes_named, is_ours
from .consistency import check_consistent
from .containers import BUILDERS, claimed_length, take_apart
from .estimator import Estimator, as_seed

# A dict with this key stands for an object.
_KIND = "@"
_WORDS = {type(None): "none", str: "text", int: "number", float: "number", bool: "number"}
# Exact types, which are told far sooner than those of subclasses.
_PLAIN: set[Any] = {*_WORDS, np.ndarray, np.float64}
_NESTED = {dict, list, tuple}
_BUILDERS = BUILDERS | {"dict": dict}
_MOST_UNSTORED = 1_000_000


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    write_archive(path, encode(model, type(model).__name__))


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that ``model.save(path)`` or a command's ``--model`` wrote.

    The file holds no pickle, and can name only fewdims's own classes.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or comes from a newer fewdims.
    """
    document = read_archive(path)
    try:
        model = Decoder(os.path.getsize(os.path.expanduser(path)) + _MOST_UNSTORED).decode(document)
        if not (isinstance(model, Estimator) and model.__sklearn_is_fitted__()):
            raise ValueError("it holds no fitted estimator")
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{os.fspath(path)} is damaged, or comes from a newer fewdims: {reason}. "
            "Upgrade fewdims, or save the model again."
        ) from error
    return model


def encode(value: Any, place: str) -> Any:
    """A tree that the archive can hold. ``place`` says where the value lies, for messages."""
    if type(value) in (list, tuple):
        plain = _PLAIN.issuperset(map(type, value))
        return value if plain else type(value)([encode(item, place) for item in value])
    if type(value) is dict:
        if _KIND in value:
            return {_KIND: "dict", "parts": [encode(list(value.items()), place)]}
        return {key: item if type(item) in _PLAIN else encode(item, place) for key, item in value.items()}
    if isinstance(value, (*_PLAIN, np.generic)):
        return value
    if is_ours(type(value)):
        return _encode_object(value, place)
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return as_seed(deepcopy(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if (container := take_apart(value)) is not None:
        return {_KIND: container[0], "parts": encode(container[1], place)}
    raise TypeError(
        f"Cannot save {place}: it is or holds a {type(value).__name__}, "
        "and a model file takes only data and fewdims's own classes."
    )


def _encode_object(value: Any, place: str) -> dict[str, Any]:
    def encoded(named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {name: it if type(it) in _PLAIN else encode(it, f"{place}.{name}") for name, it in named}

    node: dict[str, Any] = {_KIND: "object", "class": type(value).__name__}
    if not is_dataclass(value):
        parameters, left_out, _ = _layout(value.__class__)
        node["parameters"] = encoded([(name, getattr(value, name)) for name in parameters])
        state = encoded([pair for pair in vars(value).items() if pair[0] not in left_out])
    else:
        state = encoded([(field.name, getattr(value, field.name)) for field in fields(value)])
    return node | {"state": state, "schema": _schema(state)}


@cache
def _layout(kind: Any) -> tuple[list[str], set[str], set[str]]:
    """An estimator's parameters, the attributes that are not its state, and its methods and properties."""
    parameters = sorted(signature(kind).parameters)
    members = {name: getattr(kind, name, None) for name in dir(kind)}
    cached = [name for name, member in members.items() if isinstance(member, cached_property)]
    methods = {name for name, member in members.items() if callable(member) or hasattr(member, "__get__")}
    return parameters, {*parameters, *kind._unsaved, *cached}, methods


@dataclass
class Decoder:
    """Lengths that a file only states could take any time and memory, so ``most`` bounds their sum."""

    most: float = math.inf
    claimed: int = 0

    def decode(self, node: Any, owner: type | None = None) -> Any:
        """The value that ``encode`` was given. ``owner`` is the estimator's class, within an estimator."""
        if type(node) is not dict:
            nested = type(node) in _NESTED and not _NESTED.isdisjoint(map(type, node))
            return type(node)([self.decode(item, owner) for item in node]) if nested else node
        if _KIND not in node:
            return {key: self.decode(it, owner) if type(it) in _NESTED else it for key, it in node.items()}
        if node[_KIND] == "object":
            return self._object(node, owner)
        if (build := _BUILDERS.get(node[_KIND])) is None:
            raise ValueError(f"it holds a value of the unknown kind {node[_KIND]!r}")
        parts = self.decode(node["parts"], owner)
        self.claimed += claimed_length(node[_KIND], parts)
        if self.claimed > self.most:
            raise ValueError(f"it claims {self.claimed:,} rows or columns, far more than it holds")
        return build(*parts)

    def _object(self, node: dict[str, Any], owner: type | None) -> Any:
        name, state = node["class"], node["state"]
        _check_schema(name, _schema(state), node["schema"])
        is_estimator = "parameters" in node
        kinds = [kind for kind in classes_named(name, owner) if issubclass(kind, Estimator) == is_estimator]
        if not kinds:
            raise ValueError(f"it names the class {name!r}, which this fewdims lacks")
        if not is_estimator:
            return _record(kinds, self.decode(state, owner))
        return _estimator(kinds[0], self.decode(node["parameters"], kinds[0]), self.decode(state, kinds[0]))


def _estimator(kind: Any, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    """Parameters that are newer than the file take their defaults."""
    methods = _layout(kind)[2]
    for name in state:
        if name in methods or name.startswith("__"):
            raise ValueError(f"its {kind.__name__} would replace the method {name}")
    model = kind(**parameters)
    vars(model).update(state)
    if model.__sklearn_is_fitted__():
        check_consistent(model)
    return model


def _record(kinds: list[Any], state: dict[str, Any]) -> Any:
    """Records of two families may share a name, and are then told apart by their fields."""
    for kind in kinds:
        declared = {field.name: field.default is field.default_factory is MISSING for field in fields(kind)}
        if {name for name, needed in declared.items() if needed} <= state.keys() <= declared.keys():
            return kind(**state)
    raise ValueError(f"its {kinds[0].__name__} has the wrong fields ({', '.join(state)})")


def _check_schema(owner: str, found: dict[str, str], stated: dict[str, str]) -> None:
    for name in {**stated, **found} if found != stated else ():
        if name not in found:
            raise ValueError(f"its {owner} lacks {name}")
        if found[name] != (should := stated.get(name, "absent")):
            raise ValueError(f"its {owner}.{name} is {found[name]}, and should be {should}")


def _schema(state: dict[str, Any]) -> dict[str, str]:
    return {name: _WORDS.get(type(item)) or _outline(item) for name, item in state.items()}


def _outline(node: Any) -> str:
    """The kind and size of an encoded value, and of the parts of a short one."""
    if isinstance(node, np.ndarray):
        return f"{node.dtype.kind}{list(node.shape)}"
    if type(node) is dict and _KIND in node:
        return str(node["class"]) if node[_KIND] == "object" else node[_KIND] + _outline(node["parts"])
    if type(node) in _NESTED:
        items = node.values() if isinstance(node, dict) else node
        return f"({', '.join(map(_outline, items))})" if len(node) <= 8 else f"({len(node)} items)"
    return "none" if node is None else "text" if isinstance(node, str) else "number"

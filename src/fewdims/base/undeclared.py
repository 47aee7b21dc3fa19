"""Temporary: saves estimators that do not yet declare their state, attribute by attribute."""

import os
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache, cached_property
from inspect import signature
from typing import Any

import numpy as np

from fewdims.io.archive_containers import take_apart

from .catalogue import classes_named, is_ours
from .consistency import check_consistent
from .estimator import Estimator
from .parameters import as_seed

# A dict with this key stands for an object.
_KIND = "@"
_WORDS = {type(None): "none", str: "text", int: "number", float: "number", bool: "number"}
# Exact types, which are told far sooner than those of subclasses.
_PLAIN: set[Any] = {*_WORDS, np.ndarray, np.float64}
_NESTED = {dict, list, tuple}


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
    if isinstance(value, Estimator) and value._state is not None:
        return {_KIND: "declared", "node": value._exported()}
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
    return node | {"state": state}


@cache
def _layout(kind: Any) -> tuple[list[str], set[str], set[str]]:
    """An estimator's parameters, the attributes that are not its state, and its methods and properties."""
    parameters = sorted(signature(kind).parameters)
    members = {name: getattr(kind, name, None) for name in dir(kind)}
    cached = [name for name, member in members.items() if isinstance(member, cached_property)]
    methods = {name for name, member in members.items() if callable(member) or hasattr(member, "__get__")}
    return parameters, {*parameters, *kind._unsaved, *cached, "_annotations"}, methods


@dataclass
class Decoder:
    """Lengths that a file only states could take any time and memory, so ``most`` bounds their sum."""

    build: Any
    nested: Any

    def decode(self, node: Any, owner: type | None = None) -> Any:
        """The value that ``encode`` was given. ``owner`` is the estimator's class, within an estimator."""
        if type(node) is not dict:
            nested = type(node) in _NESTED and not _NESTED.isdisjoint(map(type, node))
            return type(node)([self.decode(item, owner) for item in node]) if nested else node
        if _KIND not in node:
            return {key: self.decode(it, owner) if type(it) in _NESTED else it for key, it in node.items()}
        if node[_KIND] == "declared":
            return self.nested(node["node"])
        if node[_KIND] == "object":
            if "parameters" in node and classes_named(node["class"], owner)[0]._state is not None:  # type: ignore[attr-defined]
                return self.nested(node)
            return self._object(node, owner)
        parts = self.decode(node["parts"], owner)
        return dict(*parts) if node[_KIND] == "dict" else self.build(node[_KIND], parts)

    def _object(self, node: dict[str, Any], owner: type | None) -> Any:
        name, state = node["class"], node["state"]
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

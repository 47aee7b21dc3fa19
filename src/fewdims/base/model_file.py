"""Any estimator of ours to a tree of plain values, and back. ``fewdims.io.archive`` stores the tree."""

import os
from copy import deepcopy
from dataclasses import MISSING, fields, is_dataclass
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
_PLAIN = (str, np.ndarray, int, float, type(None), np.generic)
_NESTED = {dict, list, tuple}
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
        if (claimed := _claims(document)) > os.path.getsize(os.path.expanduser(path)) + _MOST_UNSTORED:
            raise ValueError(f"it claims {claimed:,} rows or columns, far more than it holds")
        model = decode(document)
        if not (isinstance(model, Estimator) and model.__sklearn_is_fitted__()):
            raise ValueError("it holds no fitted estimator")
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{os.fspath(path)} is damaged, or comes from a newer fewdims: {reason}. "
            "Upgrade fewdims, or save the model again."
        ) from error
    return model


def _claims(node: Any) -> int:
    """The lengths that the file only states, which could make a small file take any time and memory."""
    if isinstance(node, dict):
        own = claimed_length(node[_KIND], node["parts"]) if "parts" in node and _KIND in node else 0
        return own + _claims(tuple(node.values()))
    return sum(_claims(item) for item in node if type(item) in _NESTED) if type(node) in _NESTED else 0


def encode(value: Any, place: str) -> Any:
    """A tree that the archive can hold. ``place`` says where the value lies, for messages."""
    if isinstance(value, _PLAIN):
        return value
    if type(value) in (list, tuple):
        return type(value)(item if isinstance(item, _PLAIN) else encode(item, place) for item in value)
    if type(value) is dict:
        if _KIND in value:
            return {_KIND: "dict", "parts": [encode(list(value.items()), place)]}
        return {key: item if isinstance(item, _PLAIN) else encode(item, place) for key, item in value.items()}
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


def decode(node: Any, owner: type | None = None) -> Any:
    """The value that ``encode`` was given. ``owner`` is the estimator's class, within an estimator."""
    if isinstance(node, list | tuple):
        return type(node)(item if isinstance(item, _PLAIN) else decode(item, owner) for item in node)
    if not isinstance(node, dict):
        return node
    if _KIND not in node:
        return {key: item if isinstance(item, _PLAIN) else decode(item, owner) for key, item in node.items()}
    if node[_KIND] == "object":
        return _decode_object(node, owner)
    if (build := (BUILDERS | {"dict": dict}).get(node[_KIND])) is None:
        raise ValueError(f"it holds a value of the unknown kind {node[_KIND]!r}")
    return build(*decode(node["parts"], owner))


def _encode_object(value: Any, place: str) -> dict[str, Any]:
    def encoded(named: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, f"{place}.{name}") for name, item in named.items()}

    node: dict[str, Any] = {_KIND: "object", "class": type(value).__name__}
    if is_dataclass(value):
        state = encoded({field.name: getattr(value, field.name) for field in fields(value)})
    else:
        parameters, left_out = _layout(value.__class__)
        node["parameters"] = encoded({name: getattr(value, name) for name in parameters})
        state = encoded({name: item for name, item in vars(value).items() if name not in left_out})
    return node | {"state": state, "schema": {name: _outline(item) for name, item in state.items()}}


@cache
def _layout(kind: Any) -> tuple[list[str], set[str]]:
    """An estimator's parameters, and the attributes that are not its state."""
    parameters = sorted(signature(kind).parameters)
    cached = [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]
    return parameters, {*parameters, *kind._unsaved, *cached}


def _decode_object(node: dict[str, Any], owner: type | None) -> Any:
    name, state = node["class"], node["state"]
    _check_schema(name, state, node["schema"])
    is_estimator = "parameters" in node
    kinds = [kind for kind in classes_named(name, owner) if issubclass(kind, Estimator) == is_estimator]
    if not kinds:
        raise ValueError(f"it names the class {name!r}, which this fewdims lacks")
    if is_estimator:
        return _estimator(kinds[0], decode(node["parameters"], kinds[0]), decode(state, kinds[0]))
    return _record(kinds, decode(state, owner))


def _estimator(kind: type, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    """Parameters that are newer than the file take their defaults."""
    for name in state:
        inherited = getattr(kind, name, None)
        if name.startswith("__") or callable(inherited) or hasattr(inherited, "__get__"):
            raise ValueError(f"its {kind.__name__} would replace the method {name}")
    model = kind(**parameters)
    vars(model).update(state)
    if model.__sklearn_is_fitted__():
        check_consistent(model)
    return model


def _record(kinds: list[type], state: dict[str, Any]) -> Any:
    """Records of two families may share a name, and are then told apart by their fields."""
    for kind in kinds:
        declared = fields(kind)
        needed = {field.name for field in declared if field.default is field.default_factory is MISSING}
        if needed <= state.keys() <= {field.name for field in declared}:
            return kind(**state)
    raise ValueError(f"its {kinds[0].__name__} has the wrong fields ({', '.join(state)})")


def _check_schema(owner: str, state: dict[str, Any], schema: dict[str, str]) -> None:
    for name in {**schema, **state}:
        if name not in state:
            raise ValueError(f"its {owner} lacks {name}")
        if (found := _outline(state[name])) != schema.get(name):
            raise ValueError(f"its {owner}.{name} is {found}, and should be {schema.get(name, 'absent')}")


def _outline(node: Any) -> str:
    """The kind and size of an encoded value, and of the parts of a short one."""
    if isinstance(node, np.ndarray):
        return f"{node.dtype.kind}{list(node.shape)}"
    if isinstance(node, dict) and _KIND in node:
        return str(node["class"]) if node[_KIND] == "object" else node[_KIND] + _outline(node["parts"])
    if isinstance(node, list | tuple | dict):
        items = node.values() if isinstance(node, dict) else node
        return f"({', '.join(map(_outline, items))})" if len(node) <= 8 else f"({len(node)} items)"
    return "none" if node is None else "text" if isinstance(node, str) else "number"

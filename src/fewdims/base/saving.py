"""An estimator as its part of a model file. `fewdims.persistence` reads it back."""

import os
import warnings
from collections.abc import Iterable, Mapping
from copy import deepcopy
from inspect import signature
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from fewdims.io.archive.files import write_archive
from fewdims.io.archive.values import is_storable
from fewdims.typing import FilePath

from .parameters import as_seed
from .state import State, Walk


class TrainingDataWarning(UserWarning):
    """A model file holds training rows or text, because its method cannot work without them."""


@runtime_checkable
class Savable(Protocol):
    """What saving asks of an `Estimator`."""

    _fit_only_parameters: ClassVar[tuple[str, ...]]
    _annotations: Mapping[str, object]

    def get_params(self, deep: bool = True) -> dict[str, object]: ...
    def __sklearn_is_fitted__(self) -> bool: ...
    def _exported(self) -> dict[str, object]: ...
    def _training_data_kept(self) -> str | None: ...


def write_model(path: FilePath, document: Mapping[str, object], estimators: Iterable[Savable]) -> None:
    """Write a model file, and say what it holds of the training data of its estimators."""
    write_archive(path, document)
    for estimator in estimators:
        if kept := estimator._training_data_kept():
            warnings.warn(
                f"The model file holds {kept}, which {type(estimator).__name__} needs. "
                "Share it only as you would share the data.",
                TrainingDataWarning,
                stacklevel=3,
            )


def export_estimator(model: Savable, state: State) -> dict[str, object]:
    """The parameters and the declared state of an estimator, fitted or not, as plain data."""
    name = type(model).__name__
    if not type(model).__module__.startswith("fewdims."):
        raise TypeError(f"Cannot save a {name}: a model file takes only fewdims's own estimators.")
    parameters = model.get_params(deep=False)
    nested = {key: value for key, value in parameters.items() if isinstance(value, Savable)}
    walk = Walk(name, loading=False, convert_model=_export_nested)
    try:
        entries = state.export(model, walk) if model.__sklearn_is_fitted__() else None
    except ValueError as error:
        raise TypeError(f"Cannot save this {name}: {error}.") from error
    return {
        "estimator": name,
        "version": state.version,
        "parameters": {key: _plain(model, key, parameters[key]) for key in parameters if key not in nested},
        "estimator_parameters": {key: value._exported() for key, value in nested.items()},
        "state": entries,
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "annotations": dict(model._annotations),
    }


def _export_nested(model: object) -> object:
    if not isinstance(model, Savable):
        raise TypeError(f"Cannot save a {type(model).__name__}: it is not an estimator of fewdims.")
    return model._exported()


def _plain(model: Savable, name: str, value: object) -> object:
    """A parameter as data."""
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return as_seed(deepcopy(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_storable(value):
        return value
    if name in model._fit_only_parameters:
        return signature(type(model)).parameters[name].default
    raise TypeError(
        f"Cannot save {type(model).__name__}.{name}: it is or holds a {type(value).__name__}, "
        "and a model file takes only data and fewdims's own estimators."
    )

"""`save` and `load`."""

import os

from sklearn.pipeline import Pipeline

import fewdims
from fewdims.base import Estimator
from fewdims.base.state import Walk
from fewdims.io.archive.files import read_archive
from fewdims.io.archive.values import ContainerBuilder
from fewdims.typing import FilePath

from .migrations import upgrade
from .migrations.formats_1_and_2 import as_format_3
from .migrations.saved import Entries, Saved, entry
from .pipeline import CommandModel, save_pipeline

_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def save(model: Estimator | Pipeline, path: FilePath) -> None:
    """Write a fitted model to a file for `load`, whole or not at all. It holds no pickle.

    Parameters
    ----------
    model : estimator of fewdims, or scikit-learn Pipeline of them
        It must be fitted.
    path : str or path
        By convention it ends in ``.fdm``.

    Warns
    -----
    TrainingDataWarning
        If a method needs its training rows or text, so that the file holds them.

    See Also
    --------
    load : Open the file.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(fd.PCA(2), fd.KMeans(3)).fit(load_iris().data)
    >>> fd.save(model, "iris.fdm")
    """
    if isinstance(model, Pipeline):
        save_pipeline(model, path)
    elif isinstance(model, Estimator):
        model.save(path)
    else:
        raise TypeError(
            f"Cannot save a {type(model).__name__}: a model file takes an estimator of fewdims, "
            "or a Pipeline of them."
        )


def load(path: FilePath) -> Estimator | Pipeline:
    """Open a model that `save`, ``model.save(path)`` or a command's ``--model`` wrote.

    The file holds no pickle, and can name only fewdims's public estimators.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator or Pipeline
        Of the class that was saved. A command that ran steps first gives a pipeline, which also has the
        attributes and methods of its last step.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or comes from a newer fewdims.

    See Also
    --------
    save : Write a model file.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.PCA(2).fit(fd.read("sample:iris")).save("iris.fdm")
    >>> fd.load("iris.fdm").components_.shape
    (2, 4)
    """
    document = read_archive(path)
    try:
        if not isinstance(document, dict):
            raise ValueError("it holds no estimator")
        if "@" in document:
            document = as_format_3(document, ContainerBuilder(os.path.getsize(os.path.expanduser(path))))
        return _restore_document(document)
    except _FAULTS as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{os.fspath(path)} is damaged, or comes from a newer fewdims: {reason}. "
            "Upgrade fewdims, or save the model again."
        ) from error


def _restore_document(document: Entries) -> Estimator | Pipeline:
    if "steps" not in document:
        return _fitted(document["model"])
    steps = [
        (str(step["name"]), "passthrough" if step["model"] is None else _fitted(step["model"]))
        for step in entry(document, "steps", list)
    ]
    if not steps:
        raise ValueError("it holds no fitted estimator")
    return CommandModel(steps) if document["by_command"] else Pipeline(steps)


def _fitted(node: object) -> Estimator:
    if not (model := _restore(node)).__sklearn_is_fitted__():
        raise ValueError("it holds no fitted estimator")
    return model


def _restore(node: object) -> Estimator:
    """The estimator that `fewdims.base.saving.export_estimator` was given."""
    saved = Saved.parse(node)
    kind = _estimator_named(saved.estimator)
    if saved.version > kind._state.version:
        raise ValueError(f"its {saved.estimator} has a state of version {saved.version}")
    if saved.version < kind._state.version and saved.state:
        upgrade(saved, kind._state)
    nested = {name: _restore(value) for name, value in saved.estimator_parameters.items()}
    model = kind(**saved.parameters, **nested)
    if saved.state:
        kind._state.restore(model, saved.state, Walk(saved.estimator, loading=True, convert_model=_restore))
        model._after_load()
    if saved.output is not None:
        model.set_output(transform=saved.output)
    return _annotated(model, saved.annotations)


def _annotated(model: Estimator, annotations: dict[str, object]) -> Estimator:
    for name in annotations:
        is_member = hasattr(getattr(type(model), name, None), "__get__")
        if name.startswith("_") or not name.endswith("_") or name in model._state.entries or is_member:
            raise ValueError(f"its {type(model).__name__} would replace {name}")
    if annotations:
        model._annotate(**annotations)
    return model


def _estimator_named(name: str) -> type[Estimator]:
    """Files name an estimator as users do, so moving one breaks no file."""
    for namespace in fewdims, fewdims.preprocessing:
        found = getattr(namespace, name) if name in namespace.__all__ else None
        if isinstance(found, type) and issubclass(found, Estimator):
            return found
    raise ValueError(f"it names the class {name!r}, which this fewdims lacks")

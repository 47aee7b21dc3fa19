"""The model of a command that ran steps before its estimator."""

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from inspect import ismethod, signature

import numpy as np
from sklearn.pipeline import Pipeline

from fewdims.base import Estimator, row_labels
from fewdims.base.saving import write_model
from fewdims.matrix import as_matrix, blocks
from fewdims.preprocessing.transformer import Transformer
from fewdims.typing import FilePath, MatrixLike, Shaped

Step = tuple[str, Estimator]


class CommandModel(Pipeline):
    """A scikit-learn pipeline that also answers for its last step.

    ``model.cluster_centers_`` is that step's attribute, and ``model.nearest(X)`` its method, on rows that the
    earlier steps have prepared. A step is an attribute too: ``model.reduction_``, ``model.vectorizer_``.
    ``model[-1]`` is the estimator itself, whose ``inverse_transform`` undoes none of the earlier steps.
    """

    steps: list[Step]

    def save(self, path: FilePath) -> None:
        """Write the model to a file for `fewdims.load`."""
        save_pipeline(self, path)

    # scikit-learn's own would vectorize term counts again, and preprocess categories.
    predict = property(lambda self: self.__getattr__("predict"))
    transform = property(lambda self: self.__getattr__("transform"))
    score = property(lambda self: self.__getattr__("score"))

    def __getattr__(self, name: str) -> object:
        steps = vars(self).get("steps")
        if steps is None or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name.endswith("_") and name[:-1] in dict(steps):
            return dict(steps)[name[:-1]]
        found = getattr(steps[-1][1], name)
        takes_rows = ismethod(found) and next(iter(signature(found).parameters), None) == "X"
        return self._after_steps(found) if takes_rows and name != "inverse_transform" else found

    def _after_steps(self, method: Callable[..., object]) -> Callable[..., object]:
        @wraps(method)
        def call(X: MatrixLike, *args: object, **kwargs: object) -> object:
            return method(self._prepared(X), *args, **kwargs)

        return call

    def _prepared(self, X: MatrixLike) -> MatrixLike:
        """X after the earlier steps. Preprocessing passes over the categorical columns of a later FAMD."""
        categorical = [name for _, step in self.steps[1:] for name in categorical_columns(step)]
        for _, step in self.steps[:-1]:
            if categorical and isinstance(step, Transformer):
                X = _beside_categories(step, X, categorical)
            elif not (step.__sklearn_tags__().input_tags.string and len(getattr(X, "shape", ())) == 2):
                X = step.transform(X)
        return X

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return " → ".join(repr(step) for _, step in self.steps)

    def __str__(self) -> str:
        steps = [f"{name}: {step!r}" for name, step in self.steps[:-1]]
        return "\n".join([*steps, str(self.steps[-1][1])])


def categorical_columns(step: object) -> list[str]:
    """Those of an MCA or a FAMD that knows its columns' names. Other steps have none."""
    pairs = zip(getattr(step, "feature_names_in_", ()), getattr(step, "categories_", ()), strict=False)
    return [name for name, categories in pairs if categories is not None]


def _beside_categories(step: Transformer, X: MatrixLike, categorical: list[str]) -> MatrixLike:
    import pandas as pd

    if not (isinstance(X, pd.DataFrame) and set(categorical) <= set(X.columns)):
        raise ValueError(f"X must be a pandas frame that holds the categorical columns {categorical}.")
    numbers = np.asarray(step.transform(X.drop(columns=categorical)))
    categories = X[categorical].tail(len(numbers))  # Differencing takes the first row.
    return pd.concat(
        [pd.DataFrame(numbers, categories.index, step.get_feature_names_out()), categories], axis=1
    )


def with_steps(steps: Sequence[Step], estimator: Estimator) -> Estimator | CommandModel:
    """The estimator after these fitted steps, or itself if there are none."""
    return CommandModel([*steps, ("model", estimator)]) if steps else estimator


def split_steps(model: Estimator | Pipeline) -> tuple[list[Step], Estimator]:
    """The steps before a model's estimator, and that estimator."""
    if not isinstance(model, Pipeline):
        return [], model
    return [step for step in model.steps[:-1] if step[1] not in (None, "passthrough")], model[-1]


def count_rows(X: MatrixLike) -> int:
    """Of numbers, a frame with categories, or a list of texts."""
    return int(X.shape[0] or 0) if isinstance(X, Shaped) else len(np.asarray(X, object))


def through_steps(model: Estimator | Pipeline, X: MatrixLike) -> tuple[MatrixLike, int]:
    """X as a model's estimator gets it, under its row labels; and how many leading rows differencing took."""
    steps, estimator = split_steps(model)
    if not steps:
        return X, 0
    index = row_labels(X)
    rows = (
        model._prepared(X)
        if isinstance(model, CommandModel)
        else reduce(lambda rows, step: step[1].transform(rows), steps, X)
    )
    n_dropped = count_rows(X) - count_rows(rows)
    if index is not None and row_labels(rows) is None:
        import pandas as pd

        values = blocks.to_dense(as_matrix(rows).collect())
        rows = pd.DataFrame(values, index[n_dropped:], getattr(estimator, "feature_names_in_", None))
    return rows, n_dropped


def estimator_name(model: Estimator | Pipeline) -> str:
    """The class of a model's estimator, as in "KMeans"."""
    return type(split_steps(model)[1]).__name__


def save_pipeline(pipeline: Pipeline, path: FilePath) -> None:
    """Write a fitted pipeline of our estimators to a model file."""
    steps: list[dict[str, object]] = []
    for name, step in pipeline.steps:
        if step in (None, "passthrough"):
            steps.append({"name": name, "model": None})
        elif isinstance(step, Estimator):
            step._require_fitted()
            steps.append({"name": name, "model": step._exported()})
        else:
            kind = f"{type(step).__module__.partition('.')[0]}'s {type(step).__name__}"
            raise TypeError(
                f"Cannot save the step {name!r}: it is {kind}, and a model file takes only fewdims's own "
                "estimators. See fewdims.preprocessing for steps that can be saved."
            )
    estimators = [step for _, step in pipeline.steps if isinstance(step, Estimator)]
    write_model(path, {"steps": steps, "by_command": isinstance(pipeline, CommandModel)}, estimators)

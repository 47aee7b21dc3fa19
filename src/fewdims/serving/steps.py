"""What each model computes, as arithmetic on the tensors of a graph.

A value that the model would impute or refuse becomes NaN, and so spoils its row's results.
"""

from dataclasses import dataclass, field

import numpy as np
from sklearn.preprocessing import StandardScaler

from fewdims import preprocessing
from fewdims.base import Projector
from fewdims.cluster import KMeans
from fewdims.cross_decomposition import PLSRegression
from fewdims.cross_decomposition.regressor import ComponentRegressor
from fewdims.decomposition import CA, FactorAnalysis, LinearAutoencoder
from fewdims.decomposition.categorical.mixed import MixedAnalysis
from fewdims.decomposition.pca.base import LinearComponents
from fewdims.discriminant_analysis import LinearDiscriminantAnalysis
from fewdims.discriminant_analysis.classifier import LinearClassifier
from fewdims.embeddings import EmbeddingReducer
from fewdims.linalg.ranges import units
from fewdims.manifold import ClassicalMDS

from .graph import Graph, Tensor

_NEIGHBORS = "it places a new row by the training rows"
_ITERATIVE = "it solves an optimisation problem for each new row"
_TEXT = "it takes text, which the graph cannot tokenise as fewdims does"
_SERIES = "each result needs the row before, and a server takes rows one by one"
# Why a class cannot be exported, by its name.
_REASONS = {
    **dict.fromkeys(["AgglomerativeClustering", "LocallyLinearEmbedding", "TSNE", "UMAP"], _NEIGHBORS),
    **dict.fromkeys(["LatentDirichletAllocation", "NMF", "PLSA"], _ITERATIVE),
    **dict.fromkeys(["LSI", "TextVectorizer"], _TEXT),
    **dict.fromkeys(["Difference", "Returns"], _SERIES),
    **dict.fromkeys(["FAMD", "MCA"], "it reads categories, so it must be the first step"),
    "AnomalyDetector": "its statistics, T² and SPE, are not linear in the row",
    "ClassicalMDS": f"with a metric that is not Euclidean, {_NEIGHBORS}",
    "KernelPCA": f"{_NEIGHBORS}. With a linear kernel, PCA gives the same scores and can be exported",
    "Eigenfaces": "it names a face by the nearest training image",
    "Recommender": "it takes the ids of users and items, and not rows of numbers",
}


@dataclass(frozen=True)
class Prediction:
    """Matrices of floats by their names, and for a model with labels, each row's index into ``classes``."""

    values: dict[str, Tensor]
    classes: np.ndarray = field(default_factory=lambda: np.empty(0))
    winner: Tensor | None = None


def predicted(model: object, rows: Tensor) -> Prediction:
    """All that the last step of a model gives."""
    match model:
        case KMeans():
            distances = transformed(model, rows)
            clusters = np.arange(len(model.cluster_centers_))
            return Prediction({"distances": distances}, clusters, distances.op("ArgMin", axis=1, keepdims=0))
        case LinearClassifier():
            rule = model._rule
            scores = _linear(rows, Projector(rule.weights, rule.center))
            logits = scores + rule.intercepts
            values = {"probabilities": is_finite(scores).choose(logits.op("Softmax", axis=1), np.nan)}
            if isinstance(model, LinearDiscriminantAnalysis):
                values["scores"] = transformed(model, rows)
            return Prediction(values, model.classes_, logits.op("ArgMax", axis=1, keepdims=0))
        case PLSRegression() if model.classes_ is not None:
            winner = _linear(rows, model._predictor).op("ArgMax", axis=1, keepdims=0)
            return Prediction({"scores": transformed(model, rows)}, model.classes_, winner)
        case PLSRegression():
            return Prediction(
                {"prediction": _linear(rows, model._predictor), "scores": transformed(model, rows)}
            )
        case ComponentRegressor():
            return Prediction({"prediction": _linear(rows, model._predictor)})
    return Prediction({"scores": transformed(model, rows)})


def transformed(step: object, rows: Tensor) -> Tensor:
    """``step.transform(rows)``."""
    match step:
        case EmbeddingReducer() if step.metric == "cosine":
            reduced = _unit_rows(_linear(_unit_rows(rows), step._projector()))
            return abs(rows).row_sums().op("Equal", 0.0).choose(0.0, reduced)
        case (
            LinearComponents()
            | EmbeddingReducer()
            | LinearAutoencoder()
            | LinearDiscriminantAnalysis()
            | PLSRegression()
        ):
            return _linear(rows, step._projector())
        case FactorAnalysis():
            return _linear(rows, step._model.projector)
        case ClassicalMDS() if step._metric.is_euclidean:
            return _linear(rows, step._projector)
        case CA():
            masses = step.column_masses_
            counts = _non_negative(rows) * (masses > 0).astype(float)
            profiles = _divided(counts, counts.row_sums()) / np.sqrt(np.where(masses > 0, masses, 1.0))
            return _linear(profiles, step._projector)
        case KMeans() if step._space.cosine:
            cosines = _unit_rows(rows) @ step.cluster_centers_.T
            return _at_least_zero(cosines * -1.0 + 1.0)
        case KMeans():
            return _distances(rows, step.cluster_centers_)
    return _preprocessed(step, rows)


def _preprocessed(step: object, rows: Tensor) -> Tensor:
    match step:
        case preprocessing.Scaler():
            return (rows if step.mean_ is None else rows - step.mean_) / step.scale_
        case StandardScaler():
            centred = rows - step.mean_ if step.with_mean else rows
            return centred / step.scale_ if step.with_std else centred
        case preprocessing.TopColumns():
            return rows.columns(step.columns_)
        case preprocessing.Imputer():
            return rows.op("IsNaN").choose(step.mean_, rows) if step.pca_ is None else rows
        case preprocessing.LogTransform():
            logs = (_non_negative(rows) / step.pseudocount_ + 1.0 if step.pseudocount_ else rows).op("Log")
            is_ratio = isinstance(step, preprocessing.CenteredLogRatio)
            return logs - logs.row_sums() / float(step.n_features_in_) if is_ratio else logs
        case preprocessing.CountNormalizer():
            counts = _non_negative(rows)
            return (_divided(counts, counts.row_sums()) * step.total_ + 1.0).op("Log")
        case preprocessing.StandardNormalVariate():
            # Differences from one cell are exact for a constant row, which then gives zeros.
            shifted = rows - rows.columns([0])
            centred = shifted - shifted.row_sums() / float(step.n_features_in_)
            return _unit_rows(centred) * np.sqrt(step.n_features_in_ - 1.0)
        case preprocessing.Derivative():
            return _derivative(step, rows)
    name = type(step).__name__
    reason = _REASONS.get(name, "its result is not a linear map or a nearest centre")
    raise TypeError(f"Cannot export {name} to ONNX: {reason}. Serve the model from Python, with fd.load.")


def mixed_coordinates(step: MixedAnalysis, graph: Graph, numbers: Tensor | None) -> Tensor:
    """The ``transform`` of an MCA or a FAMD. Its categorical columns become an input of the graph."""
    encoding, projector = step._encoding, step._projector
    weights, is_numeric = projector.weights, ~encoding.is_categorical
    terms = []
    if numbers is not None:
        standardised = (numbers - encoding.mean[is_numeric]) / encoding.scale[is_numeric]
        terms.append(standardised @ weights[is_numeric[encoding.column_of]])
    if (columns := np.flatnonzero(encoding.is_categorical)).size:
        categories = graph.input("categories", object, len(columns))
    for place, column in enumerate(columns):
        own = encoding.column_of == column
        unseen = np.full(weights.shape[1], np.nan)
        table = np.vstack([weights[own] / np.sqrt(encoding.proportions[own, None]), unseen])
        terms.append(categories.columns(place).places_among(encoding.categories[own].tolist()).rows_of(table))
    return sum(terms[1:], terms[0]) - projector.mean @ weights


def is_finite(values: Tensor) -> Tensor:
    """For each row, as a column."""
    return abs(values).row_sums() < np.inf


def _linear(rows: Tensor, projector: Projector) -> Tensor:
    """The mean comes off before the product, where it costs no digits."""
    if not projector.weights.size:
        raise ValueError("The model has no components, so there is nothing to export.")
    product = (rows if projector.mean is None else rows - projector.mean) @ projector.weights
    return product if projector.intercept is None else product + projector.intercept


def _derivative(step: preprocessing.Derivative, rows: Tensor) -> Tensor:
    """A weighted sum over each column's window. A matrix for it would grow as the square of the columns."""
    window, columns = step.window_, np.arange(step.n_features_in_)
    starts, phases = np.clip(columns - window // 2, 0, len(columns) - window), np.arange(window)[:, None]
    # A window holds one column of each phase, so the response to all the columns of a phase is its weight.
    weights = step.transform_block((columns % window == phases).astype(np.float64))
    windows = (rows - rows.columns([0])).columns(starts + (phases - starts) % window)
    return (windows * weights).op("ReduceSum", [1], keepdims=0)


def _distances(rows: Tensor, centres: np.ndarray) -> Tensor:
    """By a matrix product, about the middle of the centres and in a unit whose squares stay in range."""
    origin = np.median(centres.astype(np.float64), axis=0)
    unit = float(units(np.abs(centres - origin).max(axis=0), by_column=False)[0])
    rows, centres = (rows - origin) / unit, (centres - origin) / unit
    squares = rows @ (-2 * centres.T) + np.sum(centres**2, axis=1) + (rows * rows).row_sums()
    return _at_least_zero(squares).op("Sqrt") * unit


def _unit_rows(rows: Tensor) -> Tensor:
    """Rows of zeros stay so."""
    in_range = _divided(rows, abs(rows).row_sums())
    return _divided(in_range, (in_range * in_range).row_sums().op("Sqrt"))


def _divided(rows: Tensor, totals: Tensor) -> Tensor:
    """A total of 0 leaves its row as it is."""
    return rows / totals.op("Equal", 0.0).choose(1.0, totals)


def _non_negative(rows: Tensor) -> Tensor:
    return (rows < 0.0).choose(np.nan, rows)


def _at_least_zero(values: Tensor) -> Tensor:
    """Runtimes differ in what ``Max`` makes of NaN. Here it stays."""
    return (values < 0.0).choose(0.0, values)

"""Which description fits an estimator that was fitted in Python.

A command knows that from its own name. A new method gets the page of its scores until it has a case here.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from fewdims.anomaly import AnomalyDetector
from fewdims.base import Estimator
from fewdims.cluster import AgglomerativeClustering, KMeans
from fewdims.cross_decomposition import PCClassifier, PCRegressor, PLSRegression
from fewdims.decomposition import (
    CA,
    FAMD,
    MCA,
    NMF,
    PCA,
    PLSA,
    FactorAnalysis,
    KernelPCA,
    LatentDirichletAllocation,
    TruncatedSVD,
)
from fewdims.discriminant_analysis import LinearDiscriminantAnalysis
from fewdims.embeddings import EmbeddingReducer
from fewdims.io import Corpus, Dataset
from fewdims.manifold import TSNE, UMAP, ClassicalMDS, LocallyLinearEmbedding
from fewdims.model_selection.validation import held_out_classes
from fewdims.preprocessing.datasets import named
from fewdims.preprocessing.prepared import Prepared
from fewdims.text.lsi import LSI
from fewdims.text.topic_fit import apply_to_texts
from fewdims.text.vectorizer import TextVectorizer

from . import (
    alarms,
    anomaly,
    applied,
    categorical,
    clusters,
    correspondence,
    embeddings,
    factor,
    fisher,
    kmeans,
    lsi,
    maps,
    nmf,
    pca,
    predictions,
    regression,
    svd,
    topics,
    tree,
)
from .findings import Findings
from .per_row import PerRow, scores_of


def of_rows(model: Estimator, data: Dataset, targets: pd.DataFrame | None) -> Findings:
    scores = PerRow(data, partial(scores_of, model, None))
    match model:
        case PCA():
            return pca.describe(model, data, scores.numbers)
        case TruncatedSVD():
            return svd.describe(model, data, scores.numbers)
        case FactorAnalysis():
            return factor.describe(model, data, partial(scores_of, model, factor.factor_names(model), data))
        case NMF():
            return nmf.describe(model, data, scores.numbers(), lambda count: PCA(count).fit(data.values))
        case MCA() | FAMD():
            rows = PerRow(data, partial(categorical.coordinates_of, model))
            return categorical.describe(model, data, None, rows)
        case CA():
            rows = PerRow(data, partial(categorical.coordinates_of, model))
            return correspondence.describe(model, data, None, data, rows)
        case KMeans():
            rows = PerRow(data, partial(kmeans.assigned, model))
            if not np.array_equal(rows()["cluster"] - 1, getattr(model, "labels_", ())):
                return clusters.describe_new(model, rows, "the nearest centre")
            return kmeans.describe(model, Prepared(data, data), rows, None)
        case AgglomerativeClustering():
            _require_training_rows(model, len(model.labels_), data)
            rows = PerRow(data, partial(tree.fitted_clusters, model))
            return tree.describe(model, Prepared(data, data), rows, None)
        case EmbeddingReducer():
            return embeddings.describe(model, data)
        case AnomalyDetector():
            return anomaly.describe_applied(model, data, *alarms.check_rows(model, data))
        case LinearDiscriminantAnalysis() | PCClassifier() | PCRegressor() | PLSRegression():
            return _of_predictor(model, data, targets)
        case UMAP() | TSNE() | LocallyLinearEmbedding() | ClassicalMDS() | KernelPCA():
            return _of_map(model, data)
    if not hasattr(model, "transform"):
        raise TypeError(f"There is no report on a {type(model).__name__} and a table of rows.")
    return applied.describe(model, data, scores())


def of_texts(steps: Sequence[tuple[str, Estimator]], model: Estimator, corpus: Corpus) -> Findings:
    if isinstance(model, LSI):
        return lsi.describe(model, corpus, model.transform(corpus.texts), is_saved=True)
    vectorizer = steps[0][1] if len(steps) == 1 else None
    if not isinstance(vectorizer, TextVectorizer) or not isinstance(
        model, NMF | PLSA | LatentDirichletAllocation
    ):
        raise TypeError(
            "A report on texts needs an LSI, or a pipeline of a TextVectorizer and a topic model."
        )
    return topics.describe_new(apply_to_texts(corpus.texts, vectorizer, model), corpus, vectorizer)


def _of_predictor(model: predictions.Predictor, data: Dataset, targets: pd.DataFrame | None) -> Findings:
    """With targets, copies of the model are cross-validated, as the commands do."""
    rows = PerRow(data, partial(predictions.prediction_rows, model))
    if targets is None:
        return predictions.describe_applied(model, data, rows(), None)
    held_out = None
    if predictions.has_classes(model):
        count = {} if hasattr(model, "scalings_") else {"n_components": model.n_components_}
        held_out = held_out_classes(
            clone(model).set_params(**count), data.values, np.asarray(data.labels), None
        )
    if isinstance(model, LinearDiscriminantAnalysis):
        return fisher.describe(model, data, rows, predictions.Evaluation(targets, held_out=held_out))
    evaluation = predictions.Evaluation(targets, held_out=held_out, errors=regression.errors_by_count(model))
    return regression.describe(model, data, rows, evaluation)


def _of_map(model: maps.MapModel, data: Dataset) -> Findings:
    points = model.embedding_ if hasattr(model, "embedding_") else model.transform(named(data, like=model))
    _require_training_rows(model, len(points), data)
    return maps.describe(model, data, data.values, maps.with_axis_names(model, np.asarray(points)))


def _require_training_rows(model: Estimator, n_fitted: int, data: Dataset) -> None:
    if n_fitted != data.n_rows:
        raise ValueError(
            f"This {type(model).__name__} was fitted on {n_fitted:,} rows, and X has {data.n_rows:,}. "
            "Its report needs the rows of the fit."
        )

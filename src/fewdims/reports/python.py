"""`fewdims.report`: a command's page, for a model that was fitted in Python."""

from __future__ import annotations

import html
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.base import Estimator, aligned, column_labels, row_labels
from fewdims.decomposition import FAMD, MCA
from fewdims.io import Corpus, Dataset, writing
from fewdims.matrix import as_matrix
from fewdims.persistence.pipeline import count_rows, split_steps, through_steps
from fewdims.recommend.recommender import Recommender
from fewdims.typing import FilePath, MatrixLike

from . import estimators, ratings
from .page import page

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


@dataclass(frozen=True)
class Report:
    """One self-contained page. A notebook shows it.

    Attributes
    ----------
    html : str
        The whole page.
    """

    html: str = field(repr=False)

    def save(self, path: FilePath) -> None:
        """Write the page, whole or not at all.

        Parameters
        ----------
        path : str or path
            By convention it ends in ``.html``.
        """
        with writing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 800px; border: 0"
        return f'<iframe srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'


def report(
    model: Estimator | Pipeline,
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str = "",
) -> Report:
    """The page that ``--report`` writes, for a fitted model and the rows that it was fitted on.

    Parameters
    ----------
    model : fitted estimator, or a pipeline that ends in one
        It is not changed.
    X : array, DataFrame or sparse matrix; or a list of str, for a model of texts
        The rows, in memory.
    y : array-like, optional
        The targets of a classifier or a regression. For any other model, labels to colour the rows by.
    names : array-like of shape (n_rows,), optional
        The names of the rows. By default a frame's index, unless that counts from 0.
    title : str, optional
        What was analysed. It goes under the page's heading.

    Returns
    -------
    Report
        Show it in a notebook, or ``save`` it.

    See Also
    --------
    fewdims.plot.save : Write a single chart as a figure.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> page = fd.report(fd.PCA(2, scale=True).fit(X), X)
    >>> "Unusual rows" in page.html
    True
    """
    steps, estimator = split_steps(model)
    if not isinstance(estimator, Estimator):
        raise TypeError(f"report needs one of fewdims's estimators; got a {type(estimator).__name__}.")
    estimator._require_fitted()
    targets = None if y is None else _per_row(y, X, "y")
    given_names = None if names is None else _per_row(names, X, "names")
    if isinstance(estimator, Recommender):
        findings = ratings.describe(estimator, None, [], None)
    elif isinstance(X, list | tuple | pd.Series) and all(isinstance(text, str) for text in X):
        texts = list(X)
        rows = _named(Dataset(np.zeros((len(texts), 1))), row_labels(X), targets, given_names)
        findings = estimators.of_texts(steps, estimator, Corpus(texts, rows))
    else:
        X, n_dropped = through_steps(model, X)
        targets, given_names = (None if rows is None else rows[n_dropped:] for rows in (targets, given_names))
        data = _named(_dataset(X, estimator), row_labels(X), targets, given_names)
        findings = estimators.of_rows(estimator, data, targets)
        if steps:
            said = f"The rows are those that came out of: {', '.join(repr(step) for _, step in steps)}."
            findings = replace(findings, read=[*findings.read, said])
    return Report(page(findings, title))


def _per_row(values: ArrayLike, X: MatrixLike, what: str) -> pd.DataFrame:
    frame = pd.DataFrame(aligned(values, X, what)).reset_index(drop=True)
    n_rows = count_rows(X)
    if len(frame) != n_rows:
        raise ValueError(f"{what} has {len(frame):,} values for {n_rows:,} rows.")
    return frame.rename(columns=lambda name: name if isinstance(name, str) else f"{what}{name or ''}")


def _dataset(X: MatrixLike, estimator: Estimator) -> Dataset:
    if isinstance(estimator, MCA | FAMD):
        frame = pd.DataFrame(X).reset_index(drop=True)
        if not hasattr(estimator, "feature_names_in_"):
            raise ValueError("A report on categories needs a model fitted on a frame with named columns.")
        numeric = frame.iloc[:, :0] if isinstance(estimator, MCA) else frame.select_dtypes("number")
        categories = frame.drop(columns=numeric.columns)
        values = numeric.to_numpy(np.float64, na_value=np.nan)
        return Dataset(values, tuple(numeric), extras=categories, categorical=tuple(categories))
    estimator._matching(X)  # Its error names any column that differs from those of the fit.
    columns = column_labels(X) or getattr(estimator, "feature_names_in_", None)
    return Dataset(as_matrix(X).collect(), None if columns is None else tuple(map(str, columns)))


def _named(
    data: Dataset, index: pd.Index | None, targets: pd.DataFrame | None, names: pd.DataFrame | None
) -> Dataset:
    """The index that `fewdims.read` gives holds any row names, and then any labels and text columns."""
    levels = pd.DataFrame()
    if index is not None and not index.equals(pd.RangeIndex(len(index))):
        levels = index.to_frame(index=False)
        levels = levels.rename(columns=lambda name: name if isinstance(name, str) else "index")
    is_unique = np.array([column.is_unique for _, column in levels.items()], bool)
    names = levels.loc[:, is_unique] if names is None else names
    targets = levels.loc[:, ~is_unique] if targets is None else targets
    if names.shape[1]:
        data = replace(data, row_names=names.iloc[:, 0].astype(str).to_numpy(), id_name=names.columns[0])
    if targets.shape[1]:
        labels, name = targets.iloc[:, 0].to_numpy(), targets.columns[0]
        extras = data.extras if name in data.extras else data.extras.assign(**{name: labels})
        data = replace(data, labels=labels, label_name=name, extras=extras)
    return data

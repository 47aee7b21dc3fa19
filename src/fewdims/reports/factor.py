"""What a factor analysis found."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition.factor.reliability import MIN_LOADING
from fewdims.decomposition.factor.tables import describe_indices, describe_test, simple_structure_order
from fewdims.decomposition.rotation import OBLIQUE
from fewdims.io import Dataset

from .components import explained, loadings_figure, with_communalities
from .dataset import (
    column_names,
    has_few_columns,
    has_telling_names,
    labels_of,
    rows_figure,
    shape_facts,
    what_was_read,
)
from .findings import Figure, Findings, Part, Section, Table
from .words import by_sign, counted, listed, numbered

if TYPE_CHECKING:
    from fewdims.decomposition import FactorAnalysis

_MAX_DESCRIBED, _MIN_SCREE = 10, 20
# The customary size from which a loading defines its factor.
_SALIENT = 0.4
_MIN_KMO = 0.5
_METHODS = {"ml": "Maximum likelihood", "minres": "Minimum residual", "principal": "Principal axis factoring"}
_FACTS = (
    *("n_components", "loadings", "structure", "communalities", "uniquenesses", "factor_correlations"),
    *("explained_variance_ratio", "alpha", "omega", "eigenvalues", "parallel_analysis", "fit_indices"),
    *("kmo", "bartlett", "chi_square", "dof", "n_iter", "n_samples", "n_missing"),
)


def factor_names(model: FactorAnalysis) -> list[str]:
    return numbered("F", model.n_components_)


def describe(model: FactorAnalysis, data: Dataset, scores: Callable[[], pd.DataFrame]) -> Findings:
    """``scores`` is not called if the data is a correlation or covariance matrix."""
    columns, names = pd.Index(column_names(data), name="column"), factor_names(model)
    loadings = pd.DataFrame(model.loadings_, columns, names)
    heywood, constant = _names(model.heywood_, columns), _names(model.constant_, columns)
    sorted_loadings, oblique = _sorted_loadings(model, loadings), model.rotation in OBLIQUE

    found: list[Part] = [*_headline(model, data)]
    if has_telling_names(data):
        found += [_meaning(name, loadings[name]) for name in names[:_MAX_DESCRIBED]]
    found += _fit(model, data)
    column_parts: list[Part] = [loadings_figure(loadings, "factor")]
    (found if has_few_columns(data) else column_parts).append(sorted_loadings)
    found.append(_factor_table(model))
    if oblique:
        correlations = pd.DataFrame(model.factor_correlations_, pd.Index(names, name="factor"), names)
        found.append(Table("Factor correlations", correlations, "", "z.3f", shaded=True))
        note = "The correlation of each column with each factor."
        structure = pd.DataFrame(model.structure_, columns, names)
        column_parts.append(Table("Structure matrix", structure, note, "z.3f", shaded=True))

    whole_loadings = loadings.assign(communality=model.communalities_, uniqueness=model.uniquenesses_)
    appendix = [Table("Loadings", whole_loadings), *_fit_table(model)]
    if model.column_kmo_ is not None:
        appendix.append(Table("KMO by column", pd.DataFrame({"KMO": model.column_kmo_}, columns)))
    row_parts: list[Part] = []
    if not data.square:
        row_parts.append(_scores_figure(model, data, scores))
        appendix.append(Table("Scores", scores))
    kind = "the given" if data.square else model.correlation.replace("pearson", "Pearson")
    left_out = [f"Left out as constant: {listed(constant)}."] if constant else []
    return Findings(
        "Factor analysis",
        cautions=_cautions(model, heywood),
        read=[*what_was_read(data), *left_out],
        found=found,
        details=[
            Section("The columns", column_parts),
            Section("How many factors", _scree(model)),
            Section("The rows", row_parts),
        ],
        appendix=appendix,
        accuracy=f"{_METHODS[model.method]} on {kind} correlations, "
        f"in {counted(model.n_iter_, 'step')}, with no uniqueness under {model.min_uniqueness:g}.",
        facts=shape_facts(data)
        | {name: getattr(model, f"{name}_") for name in _FACTS}
        | {"heywood": heywood, "constant": constant},
    )


def _names(found: np.ndarray, columns: pd.Index) -> list[str]:
    return list(columns[found] if found.dtype.kind == "i" else found)


def _headline(model: FactorAnalysis, data: Dataset) -> list[str]:
    k, ratios = model.n_components_, model.explained_variance_ratio_
    lines = [explained("factor", ratios, model.rotation, "the standardised variance")]
    analysis = model.parallel_analysis_
    if analysis is not None and model.n_components != "auto":
        lines.append(f"Parallel analysis suggests {counted(analysis.n_factors, 'factor')}.")
    elif analysis is not None:
        found = f"Parallel analysis finds {counted(analysis.n_factors, 'factor')}"
        if analysis.n_factors != k:
            found += ", and one is kept" if k > analysis.n_factors else f", but the columns identify only {k}"
        lines.append(f"{found}; -k sets another number.")
    elif model.n_components == "auto":
        lines.append("The count follows Kaiser's rule, of eigenvalues over 1; -k sets another.")
    if model.n_missing_:
        lines.append(
            f"With {counted(model.n_missing_, 'missing value')}, each correlation uses the rows that have "
            "both columns, and each row is scored on the values that it has."
        )
        if model.n_samples_ is not None and model.n_samples_ < 0.9 * data.n_rows:
            lines.append(f"The tests count {model.n_samples_:,} rows, as many as a typical pair has.")
    return lines


def _meaning(name: str, loadings: pd.Series) -> str:
    salient = by_sign(loadings, _SALIENT, "rises with", "falls with")
    return f"{name} {salient or f'has no loading as large as {_SALIENT}'}."


def _fit(model: FactorAnalysis, data: Dataset) -> list[str]:
    lines = [] if model.fit_indices_ is None else [f"Fit: {describe_indices(model.fit_indices_)}."]
    if model.kmo_ is None:
        return [*lines, "No tests apply: there are too few rows, or some column is a sum of others."]
    if (test := model.chi_square_) is not None:
        verdict = "some correlation is left unexplained" if test.p_value < 0.05 else "these factors suffice"
        lines.append(f"Test of exact fit: {describe_test(test)}, so {verdict}.")
    lines.append(f"Sampling adequacy (KMO) is {model.kmo_:.2f}; from 0.6 up suits factor analysis.")
    if (test := model.bartlett_) is not None:
        verdict = "are correlated" if test.p_value < 0.05 else "may be uncorrelated"
        lines.append(f"Bartlett's test of sphericity: {describe_test(test)}, so the columns {verdict}.")
    if data.square and model.n_samples_ is None:
        lines.append("For the tests, the other fit indices and parallel analysis, give --n-samples.")
    return lines


def _sorted_loadings(model: FactorAnalysis, loadings: pd.DataFrame) -> Table:
    shown = with_communalities(
        loadings.where(loadings.abs() >= MIN_LOADING),
        communality=model.communalities_,
        uniqueness=model.uniquenesses_,
    )
    note = (
        f"Loadings under {MIN_LOADING} are blank. Communality is the part of a column's variance that the "
        "factors explain, and uniqueness is the rest."
    )
    title = "Pattern matrix" if model.rotation in OBLIQUE else "Sorted loadings"
    return Table(title, shown.iloc[simple_structure_order(model.loadings_)], note, "z.2f", shaded=True)


def _factor_table(model: FactorAnalysis) -> Table:
    ratios = model.explained_variance_ratio_
    frame = pd.DataFrame(
        {"proportion": ratios, "cumulative": ratios.cumsum(), "alpha": model.alpha_, "omega": model.omega_},
        pd.Index(factor_names(model), name="factor"),
    )
    note = (
        "Cronbach's alpha and McDonald's omega are those of the columns that load most, and at least "
        f"{MIN_LOADING}, on each factor, with negative ones reversed."
    )
    formats = {"proportion": ".2%", "cumulative": ".2%", "alpha": ".3f", "omega": ".3f"}
    return Table("Variance", frame.dropna(axis=1, how="all"), note, formats)


def _fit_table(model: FactorAnalysis) -> list[Table]:
    indices, test = model.fit_indices_, model.chi_square_
    if indices is None or test is None or indices.rmsea_interval is None:
        return []
    values = {
        "chi-square": test.statistic,
        "degrees of freedom": test.dof,
        "p": test.p_value,
        "RMSEA": indices.rmsea,
        "RMSEA, lower 90% limit": indices.rmsea_interval[0],
        "RMSEA, upper 90% limit": indices.rmsea_interval[1],
        "TLI": indices.tli,
        "CFI": indices.cfi,
        "RMSR": indices.rmsr,
        "BIC": indices.bic,
    }
    return [Table("Fit indices", pd.Series(values, name="value").rename_axis("index").to_frame())]


def _cautions(model: FactorAnalysis, heywood: list[str]) -> list[str]:
    lines = []
    if model.dof_ < 0:
        lines.append("There are too many factors for so few columns: other loadings would fit just as well.")
    if heywood:
        lines.append(
            f"Heywood case: the factors leave almost no unique variance in {listed(heywood)}. "
            "That often means too many factors, too few rows, or columns that repeat each other."
        )
    if model.kmo_ is not None and model.kmo_ < _MIN_KMO:
        lines.append(f"KMO is under {_MIN_KMO}, so these columns suit factor analysis poorly.")
    return lines


def _scree(model: FactorAnalysis) -> list[Part]:
    """The scree plot with parallel analysis, and the table of all the eigenvalues."""
    if model.eigenvalues_ is None:
        return []
    values, analysis = np.maximum(model.eigenvalues_, 0), model.parallel_analysis_
    ratios = values / values.sum()
    table = pd.DataFrame({"eigenvalue": values, "proportion": ratios, "cumulative": ratios.cumsum()})
    curves, y_title, note = table[["eigenvalue"]], "Eigenvalue", ""
    if analysis is not None:
        curves = pd.DataFrame({"data": analysis.eigenvalues, "random data": analysis.thresholds})
        note = "Factors are kept until the data's eigenvalue falls under the 95th percentile for random data."
        if analysis.reduced:
            y_title = "Eigenvalue of the reduced correlations"
            table["reduced eigenvalue"] = curves["data"]
        table["random data, 95%"] = curves["random data"]
    table, curves = (
        part.set_axis(pd.RangeIndex(1, len(part) + 1, name="Factor")) for part in (table, curves)
    )
    shown = curves.iloc[: max(_MIN_SCREE, 2 * model.n_components_)]
    formats = dict.fromkeys(table, "z.3f") | {"proportion": ".2%", "cumulative": ".2%"}
    return [
        Figure(
            "scree",
            "Scree plot",
            lambda: plot.lines(shown, y_title=y_title, chosen=model.n_components_),
            note,
        ),
        Table("Eigenvalues", table.rename_axis("number"), "Of the correlation matrix.", formats),
    ]


def _scores_figure(model: FactorAnalysis, data: Dataset, scores: Callable[[], pd.DataFrame]) -> Figure:
    if model.n_components_ == 1:
        return Figure(
            "scores",
            "The factor scores",
            lambda: plot.histogram(scores()["F1"].reset_index(drop=True), labels_of(data)),
        )
    return rows_figure(
        "scores", "The first two factors", scores, data, "Rows that lie close together are alike."
    )

"""What a factor analysis found."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.preprocessing.datasets import named

from .dataset import column_names, has_few_columns, has_telling_names, labels_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import by_sign, counted, listed, numbered

_MOST_DESCRIBED = 6
_MOST_DRAWN = 40
# The customary size from which a loading is read.
_SALIENT = 0.4
_LEAST_KMO = 0.5
_FACTS = (
    "n_components loadings communalities uniquenesses factor_correlations kmo bartlett chi_square dof n_iter"
)


def factor_names(model: Any) -> list[str]:
    return numbered("F", model.n_components_)


def describe(model: Any, data: Dataset, rows: Callable[[], pd.DataFrame], cautions: list[str]) -> Findings:
    columns, factors = (
        pd.Index(column_names(data), name="column"),
        pd.Index(factor_names(model), name="factor"),
    )
    loadings = pd.DataFrame(model.loadings_, columns, factors.rename(None))
    heywood, constant = (_names(found, columns) for found in (model.heywood_, model.constant_))
    shares, oblique = model.explained_variance_ratio_, model.rotation in ("promax", "oblimin")
    table = Table(
        "Loadings",
        loadings.assign(communality=model.communalities_, uniqueness=model.uniquenesses_),
        "Communality is the share of a column's variance that the factors explain; uniqueness is the rest.",
        "z.3f",
        shaded=True,
    )
    related = pd.DataFrame(model.factor_correlations_, factors, factors.rename(None))
    brief = has_few_columns(data)
    adequacy = (
        []
        if model.kmo_ is None
        else [Table("KMO by column", pd.DataFrame({"KMO": model.column_kmo_}, columns))]
    )
    return Findings(
        "Factor analysis",
        cautions=[*cautions, *_cautions(model, heywood)],
        read=[*what_was_read(data), *[f"Left out as constant: {listed(constant)}."] * bool(constant)],
        found=[
            *_count(model),
            *_meanings(loadings) * has_telling_names(data),
            *_tests(model),
            *[table] * brief,
            Table(
                "Variance", pd.DataFrame({"share": shares, "cumulative": shares.cumsum()}, factors), "", ".2%"
            ),
            *[Table("Factor correlations", related, "", "z.3f", shaded=True)] * oblique,
        ],
        details=[
            Section("The columns", [_loadings_figure(loadings), *[table] * (not brief)]),
            Section("The rows", [_scores_figure(model, data)]),
        ],
        appendix=[*adequacy, Table("Scores", rows)],
        accuracy=f"Maximum likelihood in {counted(model.n_iter_, 'step')}, "
        f"with no uniqueness under {model.min_uniqueness:g}.",
        facts=shape_facts(data)
        | {name: getattr(model, f"{name}_") for name in _FACTS.split()}
        | {"explained_variance_ratio": shares, "heywood": heywood, "constant": constant},
    )


def _names(found: np.ndarray, columns: pd.Index) -> list[str]:
    return list(columns[found] if found.dtype.kind == "i" else found)


def _count(model: Any) -> list[str]:
    k, total = model.n_components_, model.explained_variance_ratio_.sum()
    turned = f", rotated by {model.rotation}," if model.rotation and k > 1 else ""
    line = f"{counted(k, 'factor')}{turned} explain{'s' * (k == 1)} {total:.1%} of the standardised variance."
    return [
        line,
        *["The count comes from the components above the noise; -k sets it."]
        * (model.n_components == "auto"),
    ]


def _meanings(loadings: pd.DataFrame) -> list[str]:
    weak = f"has no loading as large as {_SALIENT}"
    return [
        f"{name} {by_sign(column, _SALIENT, 'rises with', 'falls with') or weak}."
        for name, column in loadings.iloc[:, :_MOST_DESCRIBED].items()
    ]


def _tests(model: Any) -> list[Part]:
    if model.kmo_ is None:
        return ["No tests apply: there are too few rows, or some column is a sum of others."]
    lines: list[Part] = [f"Sampling adequacy (KMO) is {model.kmo_:.2f}; from 0.6 up suits factor analysis."]
    verdicts = (
        ("Bartlett's test", model.bartlett_, "the columns are correlated", "the columns may be uncorrelated"),
        ("Test of fit", model.chi_square_, "some correlation is left unexplained", "these factors suffice"),
    )
    for name, test, rejected, accepted in verdicts:
        if test is not None:
            p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
            verdict = rejected if test.p_value < 0.05 else accepted
            lines.append(f"{name}: χ²({test.dof:,}) = {test.statistic:,.2f}, {p}, so {verdict}.")
    return lines


def _cautions(model: Any, heywood: list[str]) -> list[str]:
    lines = []
    if model.dof_ < 0:
        lines.append("There are too many factors for so few columns: other loadings would fit just as well.")
    if heywood:
        lines.append(
            f"Heywood case: the factors leave almost no noise in {listed(heywood)}. "
            "That often means too many factors, too few rows, or columns that repeat each other."
        )
    if model.kmo_ is not None and model.kmo_ < _LEAST_KMO:
        lines.append(f"KMO is under {_LEAST_KMO}, so these columns suit factor analysis poorly.")
    return lines


def _loadings_figure(loadings: pd.DataFrame) -> Figure:
    def draw() -> Any:
        sizes = loadings.abs().to_numpy()
        strongest = np.argsort(-sizes.max(axis=1), kind="stable")[:_MOST_DRAWN]
        return plot.heatmap(
            loadings.iloc[strongest[np.argsort(sizes[strongest].argmax(axis=1), kind="stable")]]
        )

    which = f"The {_MOST_DRAWN} strongest columns" if len(loadings) > _MOST_DRAWN else "The columns"
    return Figure(
        "loadings", "The loadings", draw, f"{which}, grouped by the factor that each loads on most."
    )


def _scores_figure(model: Any, data: Dataset) -> Figure:
    def draw() -> Any:
        points = pd.DataFrame(model.transform(named(data)), columns=factor_names(model))
        return plot.scatter(points, labels_of(data), names=data.row_names)

    return Figure("scores", "The first two factors", draw, "Rows that lie close together are alike.")

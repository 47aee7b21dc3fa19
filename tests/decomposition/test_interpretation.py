import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import fewdims as fd

WINE, KIND = load_wine(return_X_y=True, as_frame=True)
TABLES = ["correlations", "column_contributions", "row_contributions", "column_cos2", "row_cos2"]


@pytest.mark.parametrize("whiten", [False, True])
def test_the_decathlon_matches_factominer(data, whiten):
    expected = json.loads((data / "tables/expected.json").read_text())["decathlon"]
    table = pd.read_csv(data / "tables/decathlon.csv", index_col=0)
    model = fd.PCA(4, scale=True, whiten=whiten).fit(table.iloc[:, :10])
    found = model.interpret(table, ["Rank", "Points", "Competition"])
    signs = np.sign(found.correlations.iloc[0] * expected["column_correlations"][0])
    for ours, theirs in {
        "column_correlations": found.correlations * signs,
        "column_contributions_percent": found.column_contributions,
        "row_contributions_percent": found.row_contributions,
        "column_cos2": found.column_cos2,
        "row_cos2": found.row_cos2,
        "supplementary_correlations": found.supplementary * signs,
    }.items():
        assert_allclose(theirs, expected[ours], atol=1e-8, err_msg=ours)
    assert_allclose(found.eigenvalues["eigenvalue"], expected["eigenvalues"][:4])
    assert_allclose(found.loadings, found.correlations)
    assert found.row_cos2.index.equals(table.index)
    assert list(found.supplementary.index) == ["Rank", "Points"]


@pytest.mark.parametrize("rotation", [None, "varimax", "promax"])
def test_the_tables_follow_their_definitions(rotation):
    model = fd.PCA(3, rotation=rotation).fit(WINE)
    found, scores = model.interpret(WINE), model.transform(WINE)
    centred = (WINE - WINE.mean()).to_numpy()
    assert_allclose(found.correlations, np.corrcoef(WINE.T, scores.T)[:13, 13:], atol=1e-10)
    assert_allclose(found.row_cos2, (centred @ model.components_.T) ** 2 / (centred**2).sum(1, keepdims=True))
    assert_allclose([found.row_contributions.sum(), found.column_contributions.sum()], 100)
    assert list(found.loadings.index) == list(WINE.columns)
    assert found.loadings.columns[0] == ("RC1" if rotation else "PC1")


@pytest.mark.parametrize("change", [sp.csr_array, lambda X: X * 1e160, lambda X: X + 1e6])
def test_storage_units_and_offsets_do_not_matter(change):
    X = np.column_stack([WINE, np.full(len(WINE), 0.1)])
    found, expected = (fd.PCA(3).fit(rows).interpret(rows) for rows in (change(X), X))
    for name in TABLES:
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-6, err_msg=name)
    assert not found.correlations.iloc[-1].any()


def test_weights_count_as_repeated_rows():
    weights = np.arange(len(WINE)) % 3
    repeated = WINE.loc[WINE.index.repeat(weights)]
    model = fd.PCA(2, scale=True).fit(repeated)
    found, expected = model.interpret(WINE, sample_weight=weights), model.interpret(repeated)
    assert_allclose(found.correlations, expected.correlations)
    assert_allclose(found.row_contributions[weights > 0], expected.row_contributions.groupby(level=0).sum())


def test_supplementary_columns_may_be_text_have_gaps_or_come_in_another_order():
    model = fd.PCA(2, scale=True).fit(WINE)
    scores = pd.DataFrame(model.transform(WINE))
    extra = pd.DataFrame({"gappy": KIND.where(KIND.index % 4 > 0), "kind": KIND.map("abc".__getitem__)})
    found = model.interpret(WINE, extra[::-1])
    assert_allclose(found.supplementary.loc["gappy"], scores.corrwith(extra["gappy"]))
    assert_allclose(found.categories.loc["kind"], scores.groupby(KIND).mean())
    with pytest.raises(ValueError, match="cannot be matched"):
        model.interpret(WINE, extra[1:])
    with pytest.raises(ValueError, match="no column 'age'"):
        model.interpret(WINE, "age")


def test_supplementary_names_may_be_an_index_and_numbers_for_each_row_are_values():
    found = fd.PCA(2).fit(WINE.iloc[:, :-2]).interpret(WINE, WINE.columns[-2:])
    assert found.supplementary.index.equals(WINE.columns[-2:])
    wide = pd.DataFrame(WINE.to_numpy()[:4])
    for model in fd.PCA(2), fd.CA(2):
        assert model.fit(wide).interpret(wide, [0, 1, 1, 0]).supplementary.shape == (1, 2)

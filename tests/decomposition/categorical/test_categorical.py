"""CA, MCA and FAMD against FactoMineR, against their textbook definitions, and on dirty tables."""

import json
import tracemalloc
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd


def survey(n_rows=120, seed=0):
    """Four categorical columns and two numeric ones, which all follow one hidden trait."""
    rng = np.random.default_rng(seed)
    noisy = rng.normal(size=(n_rows, 1)) + 0.7 * rng.normal(size=(n_rows, 6))
    words = np.array(["low", "mid", "high"])[np.digitize(noisy[:, :4], [-0.6, 0.5])]
    return pd.DataFrame(words, columns=list("abcd")).assign(x=noisy[:, 4], y=1e9 + 50 * noisy[:, 5])


def counts(shape=(9, 6)):
    rng = np.random.default_rng(0)
    return rng.poisson(20 * rng.random(shape)).astype(float)


def assert_same_axes(found, expected, atol=1e-7):
    found, expected = np.asarray(found), np.asarray(expected)
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=atol)


def textbook_ca(table):
    """Principal coordinates of the rows and the columns, and the eigenvalues."""
    p = table / table.sum()
    r, c = p.sum(axis=1), p.sum(axis=0)
    u, s, vt = np.linalg.svd((p - np.outer(r, c)) / np.sqrt(np.outer(r, c)), full_matrices=False)
    return u * s / np.sqrt(r)[:, None], vt.T * s / np.sqrt(c)[:, None], s**2


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "tables/expected.json").read_text())


def test_tea_as_factominer(data, expected):
    tea, known = pd.read_csv(data / "tables/tea.csv"), expected["tea"]
    model = fd.MCA().fit(tea.iloc[:, :18])
    found = model.interpret(tea, supplementary=tea.columns[18:].tolist())
    assert_allclose(model.eigenvalues_, known["eigenvalues"], atol=1e-8)
    assert_allclose(found.eigenvalues["percent"], known["percent"], atol=1e-7)
    assert_same_axes(found.row_coordinates.iloc[:1], [known["first_row_scores"]])
    categories = found.category_coordinates.droplevel("column").loc[known["categories"]]
    assert_same_axes(categories.iloc[:, :2], known["category_coordinates"])


def test_loire_wines_as_factominer(data, expected):
    wines, known = pd.read_csv(data / "tables/loire-wines.csv", index_col=0), expected["loire_wines"]
    model = fd.FAMD().fit(wines)
    assert_allclose(model.eigenvalues_, known["eigenvalues"], atol=1e-7)
    assert_allclose(100 * model.explained_variance_ratio_, known["percent"], atol=1e-7)
    assert_same_axes(model.transform(wines.iloc[:1]), [known["first_row_scores"]])
    contributions = model.interpret(wines).column_contributions.loc[known["columns"]]
    assert_allclose(contributions.iloc[:, :2], known["column_contributions_percent"], atol=1e-7)


def test_children_as_factominer(data, expected):
    table, known = pd.read_csv(data / "tables/children.csv", index_col=0).iloc[:14, :5], expected["children"]
    model = fd.CA().fit(table)
    assert_allclose(model.eigenvalues_, known["eigenvalues"], atol=1e-8)
    assert_same_axes(model.transform(table)[:, :2], known["row_coordinates"])
    assert_same_axes(model.column_coordinates_[:, :2], known["column_coordinates"])


@pytest.mark.parametrize("form", [np.asarray, csr_array, lambda X: da.from_array(X, (4, -1))])
@pytest.mark.parametrize("shape", [(9, 6), (6, 30)])
def test_ca_is_its_definition(form, shape):
    table = counts(shape)
    rows, columns, eigenvalues = textbook_ca(table)
    model = fd.CA(None).fit(form(table))
    found = model.interpret(form(table), supplementary=table[:, :2])
    assert_allclose(model.eigenvalues_, eigenvalues[:5])
    assert_same_axes(
        np.vstack([found.row_coordinates, found.column_coordinates]), np.vstack([rows, columns])[:, :5]
    )
    assert model.chi_square_ == pytest.approx(chi2_contingency(table).statistic)
    assert_allclose(found.supplementary, found.column_coordinates[:2])
    assert_allclose(found.row_cos2.sum(axis=1), 1)
    assert_allclose(found.column_cos2.sum(axis=1), 1)
    assert_allclose(
        found.row_contributions,
        100 * rows[:, :5] ** 2 * table.sum(1)[:, None] / table.sum() / eigenvalues[:5],
    )


def test_ca_ignores_empty_rows_and_columns():
    padded = np.pad(counts(), [(1, 0), (0, 1)])
    model, plain = fd.CA().fit(padded), fd.CA().fit(counts())
    assert_allclose(model.eigenvalues_, plain.eigenvalues_)
    assert_allclose(model.transform(padded), np.pad(plain.transform(counts()), [(1, 0), (0, 0)]), atol=1e-12)
    assert_allclose(model.column_coordinates_[-1], 0)


def test_mca_is_the_ca_of_the_indicators():
    table = survey().iloc[:, :4]
    indicators = pd.get_dummies(table).astype(float)
    rows, columns, eigenvalues = textbook_ca(indicators.to_numpy())
    model = fd.MCA(None).fit(table)
    found = model.interpret(table, supplementary=table[["a"]].assign(x=survey()["x"]))
    assert_allclose(model.eigenvalues_, eigenvalues[:8])
    assert_same_axes(
        np.vstack([found.row_coordinates, found.category_coordinates]), np.vstack([rows, columns])[:, :8]
    )
    assert_allclose(found.category_cos2, fd.CA(None).fit(indicators).interpret(indicators).column_cos2)
    assert_allclose(found.column_coordinates.mean(), model.eigenvalues_)
    assert_allclose(found.categories, found.category_coordinates.loc[["a"]])
    assert found.supplementary.iloc[0, 0] == pytest.approx(
        np.corrcoef(survey()["x"], model.transform(table)[:, 0])[0, 1]
    )


def test_famd_relates_each_column_to_the_scores():
    table = survey()
    model = fd.FAMD(None).fit(table)
    found, scores = model.interpret(table), pd.DataFrame(model.transform(table))
    assert model.n_components_ == round(model.total_inertia_) == 10
    assert_allclose(scores.var(ddof=0), model.eigenvalues_)
    assert_allclose(found.correlations.loc["y"], scores.corrwith(table["y"]), atol=1e-7)
    assert_allclose(found.category_coordinates.loc["b"], scores.groupby(table["b"]).mean(), atol=1e-7)
    between = scores.groupby(table["b"]).transform("mean").var() / scores.var()
    assert_allclose(found.column_coordinates.loc["b"], between, atol=1e-7)
    assert_allclose(found.row_cos2.sum(axis=1), 1)


def test_famd_of_numbers_is_pca():
    X = np.random.default_rng(0).normal(size=(40, 4)) * [1, 1e160, 1e-170, 5]
    assert_allclose(fd.FAMD().fit(X).eigenvalues_, fd.PCA(scale=True).fit(X).explained_variance_)


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.astype(object),
        lambda table: table.astype({"a": pd.CategoricalDtype(["mid", "unused", "low", "high"])}),
        lambda table: table.to_numpy(),
        lambda table: table.assign(x=table["x"].map(Decimal)),
        pl.from_pandas,
        lambda table: dd.from_pandas(table, npartitions=5),
        lambda table: dd.from_pandas(
            pd.concat([table, table[:50].assign(x=99)], ignore_index=True), npartitions=7
        ).query("x < 99"),
    ],
)
def test_any_container_gives_the_same_answer(form):
    table = survey().sort_values("a").reset_index(drop=True)
    model = fd.FAMD(3).fit(form(table))
    assert_allclose(model.eigenvalues_, fd.FAMD(3).fit(table).eigenvalues_)
    assert_allclose(model.transform(form(table)), fd.FAMD(3).fit_transform(table), atol=1e-7)


def test_numeric_codes_are_the_same_categories_in_any_dtype():
    words = survey()
    codes = words.assign(a=words["a"].map({"low": 1, "mid": 2, "high": 10}))
    model = fd.FAMD(3, categorical=["a"]).fit(codes)
    assert model.categories_[0].tolist() == ["1", "2", "10"]
    for dtype in (float, str):
        assert_same_axes(model.transform(codes.astype({"a": dtype})), fd.FAMD(3).fit_transform(words))
    lazy = da.from_array(codes[["a", "a"]].to_numpy(), (50, -1))
    assert_allclose(fd.MCA().fit(lazy).eigenvalues_, [1, 1])


def test_people_who_skip_many_questions_make_no_dimension():
    table = survey(300)
    dirty = table.copy()
    dirty.iloc[:6, :5] = None
    dirty.iloc[10::9, 1] = ""
    clean, scores = fd.FAMD(1).fit_transform(table), fd.FAMD(1).fit_transform(dirty)
    assert abs(np.corrcoef(clean[6:, 0], scores[6:, 0])[0, 1]) > 0.99
    assert_allclose(fd.MCA(2).fit_transform(dirty.iloc[:, :4])[:6], 0, atol=1e-12)


def test_missing_as_a_category_of_its_own():
    table = survey().iloc[:, :4]
    table.iloc[::7, 0] = None
    model = fd.MCA(missing="category").fit(table)
    assert_allclose(model.eigenvalues_, fd.MCA().fit(table.fillna("none")).eigenvalues_)
    assert ("a", "(missing)") in model.interpret(table).category_coordinates.index


def test_a_new_category_is_counted_and_a_row_does_not_depend_on_its_batch():
    table = survey()
    model, new = fd.FAMD().fit(table), table[:9].copy()
    new.loc[[2, 5], "c"] = "extreme"
    with pytest.warns(UserWarning, match="2 cells hold categories .* 'extreme' in column 'c'"):
        scores = model.transform(new)
    new.loc[[2, 5], "c"] = None
    assert_allclose(np.vstack([model.transform(new[row : row + 1]) for row in range(9)]), scores)


def test_indicators_stay_sparse():
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=(20_000, 1))
    codes = 500 * group + rng.integers(500, size=(20_000, 3))
    fd.MCA(3).fit(codes[:50] // 100)
    tracemalloc.start()
    model = fd.MCA(3).fit(codes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(model.eigenvalues_, 1)
    assert peak < 20_000 * 6000 * 8 / 20


@pytest.mark.parametrize(("asked", "kept"), [(3, 3), (50, 10), (0.5, 2), (np.float32(0.5), 2), ("auto", 2)])
def test_how_many_dimensions(asked, kept):
    model = fd.FAMD(asked).fit(survey())
    assert (model.n_components_, len(model.spectrum_)) == (kept, 10)
    assert f"Dim{kept}" in str(model)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (fd.CA(), [[1, 2], [3, -1]], "row 1, column 1 holds -1"),
        (fd.CA(), [[1, 2], [3, np.nan]], "NaN, first at row 1"),
        (fd.CA(), [[1, 2], [2, 4]], "nothing to analyse"),
        (fd.MCA(), [["a", None], ["b", None]], "Every value in column 1 is missing"),
        (fd.MCA(0), survey(), "at least 1"),
        (fd.MCA(1.5), survey(), "between 0 and 1"),
        (fd.FAMD(categorical=["z"]), survey(), "no column 'z'"),
        (fd.FAMD(), survey().assign(x=["n/a", *survey()["x"][1:]]), "'n/a' among the numbers of column 'x'"),
        (fd.FAMD(), survey().assign(x=np.inf), "infinity in column 'x'"),
        (fd.FAMD(), survey().assign(day=pd.Timestamp(0)), "column 'day' are dates"),
    ],
)
def test_bad_input_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


def test_new_rows_must_have_the_same_columns():
    model = fd.FAMD().fit(survey())
    with pytest.raises(ValueError, match="same order"):
        model.transform(survey().iloc[:, ::-1])
    with pytest.raises(ValueError, match="text in column 'x'"):
        model.transform(survey().assign(x="many"))


def test_names_of_people_are_warned_of_in_fitting_and_in_saving(tmp_path):
    fd.MCA().fit(survey().iloc[:, :4]).save(tmp_path / "small.fdm")
    fd.MCA().fit(survey(12_000).iloc[:, :4]).save(tmp_path / "large.fdm")
    assert (tmp_path / "large.fdm").stat().st_size < 1.05 * (tmp_path / "small.fdm").stat().st_size
    with pytest.warns(UserWarning, match="its own category in column 'name'"):
        model = fd.FAMD().fit(survey().assign(name=[f"person {number}" for number in range(120)]))
    with pytest.warns(UserWarning, match=r"only one training row has \(120\)"):
        model.save(tmp_path / "named.fdm")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [fd.CA(2), fd.MCA(2), fd.FAMD(2)])
def test_scikit_learn_contract(model):
    check_estimator(model)


def test_one_categorical_column_may_be_given_by_its_position():
    model = fd.FAMD(categorical=1).fit(np.array([[0.5, 1], [0.7, 2], [0.1, 2]]))
    assert [names is None for names in model.categories_] == [True, False]

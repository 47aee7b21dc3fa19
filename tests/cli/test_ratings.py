import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import fewdims as fd
from fewdims.io import ReadOptions, read_ratings
from tests.recommend.made_up import clicks, log

X, y = log()
LOG = pd.DataFrame(
    {"userId": X[:, 0] + 1, "movieId": X[:, 1] + 1, "rating": y.round(1), "timestamp": 978300760}
)
WIDE = LOG.pivot(index="userId", columns="movieId", values="rating")


@pytest.fixture
def model(run):
    """Writes log.csv, names.csv and model.fdm."""
    LOG.to_csv("log.csv", index=False)
    names = pd.DataFrame({"movieId": range(1, 41), "title": [f"<b>Film {n}</b>, The" for n in range(1, 41)]})
    names[::-1].to_csv("names.csv", index=False)
    run("ratings log.csv --user userId --item movieId --value rating --model model.fdm")
    return fd.load("model.fdm")


def triples(path, options=(), **columns):
    found = read_ratings(path, ReadOptions(**dict(options)), **columns)
    return sorted(
        zip(*(found.pairs[name].tolist() for name in found.pairs), found.values.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LOG.to_csv(index=False), {}),
        (LOG.to_csv(), {}),
        (LOG.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=","), {}),
        (LOG.to_csv(index=False, header=False, sep="\t"), {}),
        (LOG.to_csv(index=False, header=False).replace(",", "::"), {}),
        (LOG.iloc[:, :3].to_csv(index=False, header=["who", "what", "mark"]), {}),
        (WIDE.to_csv(), {}),
        (WIDE.rename_axis(index=None).to_csv(), {}),
        (WIDE.to_csv(index=False, header=False), {}),
        (WIDE.set_axis(WIDE.count(axis=1)).to_csv(header=False, na_rep="99"), {"missing": 99, "drop": 1}),
    ],
    ids=[
        "log",
        "index",
        "European",
        "tabs",
        "colons",
        "other names",
        "wide",
        "blank corner",
        "bare",
        "Jester",
    ],
)
def test_layouts(text, options, tmp_path):
    (tmp_path / "file").write_text(text)
    assert triples(tmp_path / "file", options) == sorted(LOG.iloc[:, :3].itertuples(index=False, name=None))


def test_a_sparse_matrix_keeps_its_zeros(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", scipy.sparse.coo_array(([0.0, 4.0], ([0, 2], [1, 0]))))
    assert triples(tmp_path / "a.mtx") == [(1, 2, 0), (3, 1, 4)]


@pytest.mark.parametrize(
    "ids",
    [["007", "7"], ["1.10", "1.1"], ["NA", "5"], [2**60, 2**60 + 1], [str(10**20), str(10**20 + 1)]],
    ids=str,
)
def test_ids_stay_as_typed(ids, tmp_path):
    (tmp_path / "file").write_text(
        "user,item,rating\n" + "".join(f"{id_},{id_},{n}\n" for n, id_ in enumerate(ids))
    )
    assert triples(tmp_path / "file") == sorted((id_, id_, n) for n, id_ in enumerate(ids))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LOG.to_csv(index=False), "--user usrId", "Did you mean 'userId'"),
        (LOG.to_csv(index=False), "--user userId --item userId", "different columns"),
        (
            LOG.assign(timestamp=7).to_csv(index=False, header=list("abcd")),
            "",
            "Give --user and --item and --value",
        ),
        (LOG.to_csv(index=False) + "1,2,good,5\n1,2,3,4\n", "", "good"),
        (LOG.to_csv(index=False) + ",2,3,4\n", "", "Row 1,201 of the data in file has no 'userId'"),
        (LOG.to_csv(index=False), "--wide --item movieId", "do not apply"),
        (LOG.to_csv(index=False), "--value timestamp", "holds times"),
        ("who,what,mark,age,size\na,x,5,,1\na,y,4,3,1\nb,x,1,2,2\n", "", "name the columns"),
        (WIDE.to_csv(na_rep="0"), "", "--missing 0"),
        (WIDE.to_csv(header=False), "", "give --user V1"),
        (WIDE.assign(total=WIDE.sum(axis=1)).to_csv(), "--header", "Leave it out with --drop"),
    ],
    ids=range(11),
)
def test_doubtful_files_get_a_message(text, options, message, run):
    Path("file").write_text(text)
    assert message in run(f"ratings file {options}", status=1).stderr


def test_repeats_and_blanks_are_counted(run):
    text = pd.concat([LOG[:3].assign(rating=1), LOG, LOG[:2].assign(rating=np.nan)]).to_csv(index=False)
    told = run("ratings - -o filled.csv", stdin=text)
    assert "Repeated ratings left out: 3" in told.stderr
    assert "Left out 2 rows with no rating" in told.stdout
    np.testing.assert_array_equal(
        pd.read_csv("filled.csv", index_col="user").to_numpy()[tuple(X.T)], LOG["rating"]
    )


def test_the_figures_are_those_of_the_library(run, model):
    facts = json.loads(run("ratings log.csv --json").stdout)
    trial = (
        fd.Recommender()
        .fit(LOG[["userId", "movieId"]], LOG["rating"], times=read_ratings("log.csv").times)
        .evaluate()
    )
    assert facts["errors"] == trial.errors.to_dict("index")
    assert facts["recall_at_10"] == trial.recall.to_dict()
    run("ratings log.csv -k 3 --no-biases --penalty 0 --seed 4 --model plain.fdm")
    assert repr(fd.load("plain.fdm")) == repr(fd.Recommender(3, biases=False, penalty=0.0, random_state=4))


def test_the_report(run, model, open_page):
    run("ratings log.csv --names names.csv --report page.html --tables tables.xlsx")
    page = open_page("page.html")
    assert page.locator(".chart canvas").count() == 2
    for words in ("log.csv", "biases alone", "MAE", "NDCG@10", "popularity", "</b>, The"):
        assert words in page.inner_text("body")
    items = pd.read_excel("tables.xlsx", "Items", engine="calamine")
    np.testing.assert_allclose(items["bias"], model.item_bias_)


def test_lists(run, model):
    def listed(options):
        return pd.DataFrame(json.loads(run(f"recommend model.fdm {options} --json").stdout)["items"])

    for options, expected in {
        "--user 42 --top 4": model.recommend(42, 4),
        "--user 42,7": model.recommend([42, 7]),
        "--all": model.recommend(model.users_),
        "--rated 1=5 --rated 2=1.5": model.recommend_for({1: 5, 2: 1.5}),
        "--user 42 --rank-by rating": model.recommend(42, rank_by="rating"),
        "--like 3": model.similar_items(3),
    }.items():
        pd.testing.assert_frame_equal(listed(options).drop(columns="ratings"), expected)
    best = model.recommend(42)["item"]
    assert (
        f"<b>Film {best[0]}</b>, The"
        in run("recommend model.fdm --user 42 --names names.csv -o top.csv").stdout
    )
    assert pd.read_csv("top.csv")["name"].tolist() == [f"<b>Film {item}</b>, The" for item in best]
    assert "New users: 1 of 1" in run("recommend model.fdm --user nobody").stderr


def test_names_are_found_in_any_column_and_by_ids_with_a_point(run, model):
    pd.read_csv("names.csv", dtype={"movieId": float}).assign(genre="Drama").iloc[:, ::-1].to_csv("other.csv")
    assert "</b>, The" in run("recommend model.fdm --user 42 --names other.csv").stdout


def test_mistakes_in_recommend(run, model):
    Path("other.csv").write_text("id,title\n900,A\n901,B\n")
    fd.PCA(1).fit(np.eye(3)).save("pca.fdm")
    assert "Give one of" in run("recommend model.fdm", status=2).stderr
    assert "ITEM=RATING" in run("recommend model.fdm --rated 5", status=2).stderr
    assert "None of the ids" in run("recommend model.fdm --user 1 --names other.csv", status=1).stderr
    assert "holds a PCA" in run("recommend pca.fdm --user 1", status=1).stderr


def test_apply_predicts_pairs(run, model):
    LOG[["movieId", "userId"]].to_csv("pairs.csv", index=False)
    run("apply model.fdm pairs.csv -o guesses.csv")
    np.testing.assert_allclose(pd.read_csv("guesses.csv")["predicted rating"], model.predict(X + 1))


def test_a_handful_of_ratings_with_text_ids(run):
    Path("few.csv").write_text("user,item,rating\nann,007,5\nann,12,1\n42,007,4\n42,tea,2\n")
    assert "too few ratings to test" in run("ratings few.csv --model few.fdm --plot map.svg").stdout
    assert json.loads(run("recommend few.fdm --user 42 --json").stdout)["items"][0]["item"] == "12"


@pytest.mark.parametrize(
    "more",
    [{}, {"timestamp": 978300760 + np.arange(4000)}, {"plays": np.arange(4000) % 4 + 1}],
    ids=["pairs", "times", "counts"],
)
def test_clicks_and_counts(more, run):
    pairs = clicks()
    pd.DataFrame({"user": pairs[:, 0], "item": pairs[:, 1], **more}).to_csv("clicks.csv", index=False)
    done = run("ratings clicks.csv --model clicks.fdm --json")
    facts = json.loads(done.stdout)
    assert (facts["feedback"], facts["split"]) == ("implicit", "time" if "timestamp" in more else "random")
    assert facts["ndcg_at_10"]["model"] > 2 * facts["ndcg_at_10"]["most rated"]
    assert "holds the whole log" in done.stderr
    listed = json.loads(run("recommend clicks.fdm --picked 2,8,14 --top 3 --json").stdout)["items"]
    assert [row["item"] % 6 for row in listed] == [2, 2, 2]
    run("apply clicks.fdm clicks.csv -o scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], fd.load("clicks.fdm").predict(pairs))

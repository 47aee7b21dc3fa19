import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

import fewdims as fd

AXES = {"umap": "UMAP", "tsne": "tSNE", "mds": "MDS", "kernel-pca": "KPC"}
GROUP = np.arange(90) % 3


def coordinates(path, command):
    return pd.read_csv(path)[[f"{AXES[command]}1", f"{AXES[command]}2"]].to_numpy()


def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(rng.gamma(0.5, 4, size=(3, 80))[GROUP])


@pytest.mark.parametrize("command", AXES)
@pytest.mark.parametrize("options", ["", "--reduce 3 --scale"])
def test_every_row_is_placed_and_a_saved_model_agrees(run, birds, command, options):
    birds.loc[3, "wing"] = np.nan
    birds.to_csv("birds.csv", index=False)
    birds.iloc[:9, ::-1].to_csv("new.csv", index=False)
    facts = json.loads(run(f"{command} birds.csv -o old.csv --model m.fdm --json {options}").stdout)
    old = coordinates("old.csv", command)
    assert silhouette_score(old, birds["kind"]) > 0.5
    for scores in (facts[command.replace("-", "_")], facts["pca"]):
        assert 0.5 < scores["kept"] <= scores["trust"] <= 1
        assert scores["distance_correlation"] > 0.7
    run("apply m.fdm new.csv -o out.csv")
    assert_allclose(coordinates("out.csv", command), old[:9], atol=0.02 * np.ptp(old))


@pytest.mark.parametrize(
    ("options", "width", "words"),
    [
        ("", 50, "50 principal components"),
        ("--metric cosine", 50, "50 uncentred components"),
        ("--reduce 7", 7, "7 principal components"),
        ("--no-reduce", 80, "How far to trust the map"),
    ],
)
def test_wide_data_is_reduced_first(run, options, width, words):
    np.save("wide.npy", counts())
    result = run(f"umap wide.npy --model m.fdm {options}")
    assert words in " ".join(result.stdout.split())
    assert "training rows" in result.stderr
    model = fd.load("m.fdm")
    assert (model.steps[-1][1] if hasattr(model, "steps") else model).n_features_in_ == width


def test_a_table_of_distances_is_mapped_as_such(run):
    towns = np.random.default_rng(0).normal(size=(30, 2)) + 20 * GROUP[:30, None]
    names = [f"town {number}" for number in range(30)]
    pd.DataFrame(cdist(towns, towns), names, names).to_csv("roads.csv")
    facts = json.loads(run("mds roads.csv -o out.csv --json").stdout)
    assert_allclose(pdist(coordinates("out.csv", "mds")), pdist(towns))
    assert facts["mds"] == pytest.approx({"kept": 1, "trust": 1, "distance_correlation": 1})
    run("tsne roads.csv -o out.csv")
    assert silhouette_score(coordinates("out.csv", "tsne"), GROUP[:30]) > 0.7
    assert "table of distances" in run("mds roads.csv --scale", 1).output


def test_a_dominant_species_is_not_scaled_away(run):
    table = pd.DataFrame(counts()[:, :6] * [100, 1, 1, 1, 1, 1] + 1, columns=list("abcdef"))
    table.to_csv("sites.csv", index=False)
    run("mds sites.csv --metric braycurtis -o out.csv")
    expected = fd.ClassicalMDS(metric="braycurtis").fit_transform(table)
    assert_allclose(coordinates("out.csv", "mds"), expected, atol=1e-9)


@pytest.mark.parametrize("command", ["umap", "tsne"])
def test_single_cell_results_lie_where_scanpy_looks(run, command):
    anndata = pytest.importorskip("anndata")
    # Some releases of anndata cannot write pandas' own strings.
    obs, var = (pd.DataFrame(index=pd.Index(map(str, range(n)), dtype=object)) for n in counts().shape)
    anndata.AnnData(csr_array(counts().astype(np.float32)), obs, var).write_h5ad("cells.h5ad")
    before = Path("cells.h5ad").read_bytes()
    run(f"{command} cells.h5ad --preprocess counts --top-columns 60 -o out.h5ad")
    cells = anndata.read_h5ad("out.h5ad")
    assert_array_equal(cells.X.toarray(), counts())
    assert cells.obsm["X_pca"].shape == (90, 50)
    assert np.count_nonzero(cells.varm["PCs"].any(axis=1)) == 60
    assert silhouette_score(cells.obsm[f"X_{command}"], GROUP) > 0.7
    assert adjusted_rand_score(cells.obs["cluster"], GROUP) == 1
    start, end = cells.obsp["distances"].nonzero()
    lengths = np.linalg.norm(cells.obsm["X_pca"][start] - cells.obsm["X_pca"][end], axis=1)
    assert_allclose(cells.obsp["distances"].data, lengths, rtol=1e-4)
    assert (cells.obsp["connectivities"] != cells.obsp["connectivities"].T).nnz == 0
    run(f"{command} cells.h5ad -o cells.h5ad", 1)
    assert Path("cells.h5ad").read_bytes() == before


def test_scores_and_clusters_alone_go_to_h5ad_too(run):
    anndata = pytest.importorskip("anndata")
    np.save("counts.npy", counts())
    run("pca counts.npy -k 3 -o scores.h5ad")
    run("kmeans scores.h5ad -k 3 -o both.h5ad")
    cells = anndata.read_h5ad("both.h5ad")
    assert_allclose(cells.obsm["X_pca"], fd.PCA(3).fit_transform(counts()), atol=1e-9)
    assert adjusted_rand_score(cells.obs["cluster"], GROUP) == 1


def test_the_page_draws_every_row_with_its_own_name(run, birds, open_page):
    birds["ring"] = ["007", 'a,"b"', "</script>", "NaN", *birds["ring"][4:]]
    birds.to_csv("birds.csv", index=False)
    run("umap birds.csv --id ring --report r.html")
    marks = open_page("r.html").evaluate(
        """() => {
            const walk = (item) => item.marktype == "symbol" && item.role == "mark"
                ? item.items.map((mark) => Object.values(mark.tooltip).slice(0, 2))
                : (item.items ?? []).flatMap(walk);
            return walk(charts[0].view.scenegraph().root);
        }"""
    )
    assert sorted(marks) == sorted(birds[["ring", "kind"]].to_numpy().tolist())


def test_a_chart_of_100_000_named_points_leaves_a_page_under_10_mb():
    rng, names = np.random.default_rng(0), [f"{number} <基因> {'ACGT' * 9}" for number in range(100_000)]
    chart = fd.plot.embedding(rng.normal(size=(100_000, 2)), rng.integers(12, size=100_000), names=names)
    specification = fd.plot.specification(chart)
    assert max(table.count("\n") for table in specification["datasets"].values()) == 100_001
    assert len(json.dumps(specification, ensure_ascii=False).encode()) < 6_500_000

"""`fewdims pca` and `fewdims svd`, against LAPACK and published figures."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import sparse
from scipy.io import mmwrite

import fewdims as fd

MEASURES = ["bill", "wing", "tail", "mass"]


def facts(result):
    return json.loads(result.stdout)


def test_json_holds_the_variances_of_lapack(run, birds):
    found = facts(run("pca birds.csv -k 3 --scale --json"))
    expected = np.linalg.eigvalsh(birds[MEASURES].corr())[::-1][:3]
    assert (found["n_rows"], found["n_columns"], found["columns"]) == (40, 4, MEASURES)
    assert_allclose(found["explained_variance"], expected)
    assert_allclose(found["explained_variance_ratio"], expected / 4)
    assert found["diagnostics"]["route"] == "direct"


def test_the_terminal_says_what_was_read_and_found(run, birds):
    result = run("pca birds.csv -k 2 --drop mass")
    variances = np.linalg.eigvalsh(birds[MEASURES[:3]].cov())
    for text in (
        "40 rows × 3 columns",
        "gull (20)",
        "Set aside mass",
        f"{variances[-1] / variances.sum():.2%}",
    ):
        assert text in result.stdout
    assert result.stderr == ""


def test_scores_keep_their_ids_and_labels(run, birds):
    run("pca birds.csv -k 2 --whiten -o scores.csv")
    run("pca birds.csv -k 2 --whiten -o scores.npy")
    scores = pd.read_csv("scores.csv", dtype={"ring": str})
    assert list(scores) == ["ring", "kind", "PC1", "PC2"]
    assert scores["ring"].tolist() == birds["ring"].tolist()
    assert_allclose(np.cov(np.load("scores.npy").T), np.eye(2), atol=1e-12)
    assert_allclose(np.load("scores.npy"), scores[["PC1", "PC2"]])


def test_numeric_labels_stay_out_of_an_array_of_scores(run):
    run("pca sample:digits --classes 0,1 -k 2 -o scores.npy")
    assert np.load("scores.npy").shape == (360, 2)


@pytest.mark.parametrize("line", ["svd", "svd --scale", "pca -k 5", "pca -k 5 --scale --whiten"])
def test_factors_are_orthonormal_and_rebuild_a_matrix_of_low_rank(run, line):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 5))
    np.save("matrix.npy", matrix)
    run(f"{line} matrix.npy --factors f.npz")
    f = np.load("f.npz")
    assert_allclose(f["U"].T @ f["U"], np.eye(5), atol=1e-12)
    assert_allclose((f["U"] * f["s"]) @ f["Vt"] * f.get("scale", 1) + f.get("mean", 0), matrix, atol=1e-12)


def test_every_kind_of_file_gives_the_same_values(run):
    matrix = sparse.random_array((30, 8), density=0.5, rng=0, format="csr")
    np.save("m.npy", matrix.toarray())
    np.savetxt("m.csv", matrix.toarray(), delimiter=",")
    sparse.save_npz("m.npz", matrix)
    mmwrite("m.mtx", matrix)
    Path("m.mtx.gz").write_bytes(gzip.compress(Path("m.mtx").read_bytes()))
    expected = np.linalg.svd(matrix.toarray(), compute_uv=False)
    for name in ("m.npy", "m.csv", "m.npz", "m.mtx", "m.mtx.gz", "-"):
        found = facts(run(f"svd {name} --json", stdin=Path("m.csv").read_bytes()))
        assert_allclose(found["singular_values"], expected)


def test_the_reading_options_reach_the_reader(run):
    lines = ["Mesures; 2020", "é;1,500;9;2,000", "b;2,500;8;-200", "c;4,000;7;1,000", "d;0,000;5;3,000"]
    Path("t.txt").write_bytes("\n".join(lines).encode("cp1252"))
    options = "--encoding cp1252 --skip 1 --no-header --sep ';' --decimal , --missing -200,n.d. --columns 4,2"
    shown = run(f"peek t.txt {options} --id 1").stdout.splitlines()
    assert ["V4", "1", "1", "2", "3"] in [line.split() for line in shown]
    assert ["é", "2", "1.5"] in [line.split() for line in shown]


def test_a_quoted_name_may_hold_a_comma(run, birds):
    birds.rename(columns={"mass": "mass, g"}).to_csv("birds.csv", index=False)
    assert facts(run("""peek birds.csv --drop 'bill, "mass, g"' --drop tail --json"""))["columns"] == ["wing"]


def test_a_share_picks_the_count(run):
    assert facts(run("pca sample:iris -k 95% --json"))["n_components"] == 2
    assert facts(run("pca sample:iris -k 0.9 --json"))["n_components"] == 1


def test_a_column_that_drowns_the_others_opens_the_summary(run):
    assert run("pca sample:wine -k 2 --no-scale").stdout.startswith("One column, proline, holds 99.8%")
    assert "One column" not in run("pca sample:wine -k 2 --scale").stdout


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_pictures(run, birds, suffix, start):
    run(f"pca birds.csv -k 2 --plot p.{suffix}")
    assert Path(f"p.{suffix}").read_bytes().startswith(start)


def test_one_component_is_still_drawn_on_two_axes(run):
    result = run("pca sample:iris -k 1 --plot p.svg --json")
    assert facts(result)["n_components"] == 1
    assert "PC1 (92.5%)" in Path("p.svg").read_text()
    assert "PC2 (5.3%)" in Path("p.svg").read_text()


def test_zeros_and_ones_of_mnist_part(run, data):
    images, labels = (data / "mnist" / f"train-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
    run(f"pca '{images}' --label '{labels}' --classes 0,1 -k 2 --plot digits.png -o scores.csv")
    scores = pd.read_csv("scores.csv")
    assert np.mean((scores["PC1"] > 200) == (scores["label"] == 1)) > 0.98
    assert Image.open("digits.png").width > 1000


def test_supplementary_columns_are_correlated_but_not_fitted(run, birds):
    run("pca birds.csv -k 2 --supplementary mass,kind --tables t.xlsx")
    sheets = pd.read_excel("t.xlsx", None, index_col=0, engine="calamine")
    scores = sheets["Scores"][["PC1", "PC2"]].reset_index(drop=True)
    assert sheets["Loadings"].index.tolist() == MEASURES[:3]
    assert_allclose(sheets["Supplementary columns"].loc["mass"], scores.corrwith(birds["mass"]))
    assert_allclose(sheets["Supplementary categories"], scores.groupby(birds["kind"]).mean())


def test_penguins_from_a_file_with_gaps_to_a_model(run, data):
    penguins = f"'{data / 'tables' / 'penguins.csv'}'"
    outputs = "--report p.html --tables p.xlsx --model p.fdm -o old.csv"
    shown = run(f"pca {penguins} --label species --drop year --scale {outputs}").stdout
    run(f"apply p.fdm {penguins} -o new.csv")
    assert "8 missing" in shown
    assert Path("new.csv").read_text() == Path("old.csv").read_text()
    assert pd.read_csv("new.csv")["PC1"].isna().sum() == 2


def test_a_lone_component_says_how_to_get_two(run, birds):
    assert "add -k 2" in run("pca birds.csv").stdout
    assert "add -k 2" not in run("pca birds.csv -k 1").stdout


@pytest.fixture
def pictures(run):
    """Writes colour images to two sub-folders of pictures/."""
    pixels = np.random.default_rng(0).integers(0, 256, (12, 5, 4, 3), np.uint8)
    for number, image in enumerate(pixels):
        (folder := Path("pictures", "ab"[number // 6])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    return pixels.reshape(12, -1)


@pytest.mark.parametrize("command", ["pca -k 2", "kmeans -k 2", "fisher", "pcr --target folder -k 2"])
def test_a_folder_of_images_is_a_table(run, pictures, command):
    assert "each row is an image of 5 × 4 × 3" in run(f"{command} pictures -o fit.csv --model m.fdm").stdout
    run("apply m.fdm pictures -o applied.csv")
    pd.testing.assert_frame_equal(pd.read_csv("applied.csv"), pd.read_csv("fit.csv"))


def test_new_images_are_read_as_the_model_s_were(run, pictures):
    run("pca pictures -k 2 --model m.fdm")
    Path("new").mkdir()
    Image.fromarray(np.full((5, 4), 9, np.uint8)).save("new/grey.png")
    run("apply m.fdm new -o new.npy")
    np.testing.assert_allclose(np.load("new.npy"), fd.PCA(2).fit(pictures).transform(np.full((1, 60), 9)))
    Image.fromarray(np.full((5, 4), 999, np.uint16)).save("new/grey.png")
    assert "are uint16, and the model's were uint8" in run("apply m.fdm new", 1).stderr


@pytest.mark.parametrize("command", ["svd", "nmf"])
def test_missing_cells_are_placed_and_pca_is_offered(run, command):
    Path("gap.csv").write_text("a,b\n1,2\n2,\n4,1\n")
    message = run(f"{command} gap.csv", 1).stderr
    assert "first at row 2, column 'b'" in message
    assert "fewdims pca" in message

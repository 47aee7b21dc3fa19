"""Exported models, run by onnxruntime, against the models themselves."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fewdims as fd
from fewdims import preprocessing as steps
from fewdims.serving import steps as serving_steps
from tests.models import FOLDER

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)
CODES = np.arange(150) % 3
ROWS = 20 + RNG.standard_normal((150, 2)) @ RNG.standard_normal((2, 7)) + RNG.standard_normal((150, 7))
ROWS += 2 * np.eye(7)[CODES]
NAMES = np.array(["gull", "tern", "燕"])[CODES]
TARGETS = ROWS[:, :2] + RNG.standard_normal((150, 2))
METHODS = {
    "label": "predict",
    "prediction": "predict",
    "probabilities": "predict_proba",
    "distances": "transform",
    "scores": "transform",
}

EXPORTED = [
    (fd.PCA(3, scale=True, whiten=True), None),
    (fd.PCA(3, rotation="promax"), None),
    (fd.TruncatedSVD(1), None),
    (fd.FactorAnalysis(2), None),
    (fd.LinearAutoencoder(2), None),
    (fd.ClassicalMDS(2), None),
    (fd.EmbeddingReducer(3, metric="euclidean"), None),
    (fd.KMeans(4), None),
    (fd.LinearDiscriminantAnalysis(), NAMES),
    (fd.LinearDiscriminantAnalysis(), CODES == 1),
    (fd.LinearDiscriminantAnalysis(priors=[0.5, 0, 0.5]), CODES - 1),
    (fd.PCClassifier(3), NAMES),
    (fd.PCRegressor(3), TARGETS[:, 0]),
    (fd.PLSRegression(2), TARGETS),
    (fd.PLSRegression(2), NAMES),
    (make_pipeline(steps.Scaler(), fd.PCA(3), fd.KMeans(3)), None),
    (make_pipeline(StandardScaler(), "passthrough", make_pipeline(fd.KMeans(5), fd.PCClassifier(2))), NAMES),
    (make_pipeline(steps.TopColumns(7), steps.Imputer(), fd.PCA(2)), None),
]
# A large mean leaves these little to work on.
OF_PROFILES = [
    (fd.CA(2), None),
    (fd.KMeans(3, metric="cosine"), None),
    (fd.EmbeddingReducer(3), None),
    (make_pipeline(steps.LogTransform(), steps.Scaler(with_mean=False)), None),
    (make_pipeline(steps.CenteredLogRatio(), fd.PCA(2)), None),
    (make_pipeline(steps.CountNormalizer(), steps.TopColumns(4), fd.KMeans(3)), None),
    (make_pipeline(steps.StandardNormalVariate(), steps.Derivative(), fd.PCRegressor(2)), TARGETS),
]


def serve(model, dtype="float64", **inputs):
    """The outputs by name, and the metadata."""
    exported = fd.to_onnx(model, dtype=dtype)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    outputs = dict(
        zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True)
    )
    return outputs, {
        key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()
    }


def assert_agrees(model, outputs, X, slack=1e-11):
    for name, found in outputs.items():
        expected = np.asarray(getattr(model, METHODS[name])(X))
        if name == "label":
            assert_array_equal(found, expected)
        else:
            assert_allclose(found, expected.reshape(found.shape), rtol=slack, atol=slack, err_msg=name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("model", "y", "offset"),
    [(*case, offset) for case in EXPORTED for offset in (0, 1.7e9)] + [(*case, 0) for case in OF_PROFILES],
    ids=lambda value: "y" if isinstance(value, np.ndarray) else " ".join(repr(value).split())[:60],
)
def test_the_graph_gives_the_models_own_results(model, y, offset):
    rows = ROWS + offset
    model = clone(model).fit(rows[:100], None if y is None else y[:100])
    new = rows[100:].copy()
    new[:3, [1, 2]] = [[np.nan, 20], [np.inf, 20], [np.inf, -np.inf]]
    outputs, metadata = serve(model, X=new)
    assert_agrees(model, {name: values[3:] for name, values in outputs.items()}, new[3:])
    for name, values in outputs.items():
        if name == "label":
            assert values[:3].tolist() == [metadata["missing_label"]] * 3
            assert metadata["missing_label"] not in metadata["classes"]
        else:
            assert np.isnan(values[:3]).all()


@pytest.mark.parametrize("fitted_dtype", ["float32", "float64"])
@pytest.mark.parametrize("model", [fd.PCA(3, scale=True), fd.KMeans(4), fd.LinearDiscriminantAnalysis()])
def test_float32_loses_no_digits_to_a_large_mean(model, fitted_dtype):
    rows = (ROWS + 1e5).astype(np.float32)
    model = clone(model).fit(rows.astype(fitted_dtype), NAMES)
    outputs, _ = serve(model, "float32", X=rows)
    assert {values.dtype for name, values in outputs.items() if name != "label"} == {np.dtype(np.float32)}
    assert_agrees(model, outputs, rows.astype(np.float64), slack=1e-6)


@pytest.mark.parametrize("factor", [1e-170, 1e170])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_clusters_at_extreme_scales(metric, factor):
    model = fd.KMeans(3, metric=metric).fit(ROWS * factor)
    assert_array_equal(serve(model, X=ROWS * factor)[0]["label"], model.labels_)


@pytest.mark.parametrize(("model", "y"), OF_PROFILES[:3] + OF_PROFILES[4:])
def test_zeros_and_constant_rows(model, y):
    rows = np.where(ROWS < 18, 0, ROWS)
    model = clone(model).fit(rows, y)
    new = np.vstack([np.zeros(7), np.full(7, 0.1), rows[:3]])
    outputs, _ = serve(model, X=new)
    assert_agrees(model, outputs, new)


def test_centred_cosine_embeddings_keep_their_zeros():
    model = fd.EmbeddingReducer(3).fit(ROWS)
    model.mean_ = np.full(7, 0.3)
    new = ROWS[:3] * [[1], [0], [1e-9]]
    assert_agrees(model, serve(model, X=new)[0], new)


@pytest.mark.parametrize("step", [steps.LogTransform(), steps.CountNormalizer(), fd.CA(2)])
@pytest.mark.parametrize("least", [0, 1])
def test_a_value_that_the_model_refuses_gives_nan(step, least):
    model = clone(step).fit(np.vstack([ROWS, least + np.eye(7)]))
    assert np.isnan(serve(model, X=np.array([[-0.5, 9, 9, 9, 9, 9, 9]]))[0]["scores"]).all()


def test_mean_imputation_is_part_of_the_graph():
    model = make_pipeline(steps.Imputer("mean"), fd.KMeans(3)).fit(ROWS)
    new = np.where(ROWS > 22, np.nan, ROWS)
    assert_agrees(model, serve(model, X=new)[0], new)


@pytest.mark.parametrize("step", [steps.StandardNormalVariate(), steps.LogTransform(), fd.PCA(3)])
def test_an_imputer_does_not_turn_a_spoilt_row_into_the_mean_row(step):
    model = make_pipeline(clone(step), steps.Imputer("mean"), fd.PCA(2)).fit(ROWS)
    new = ROWS[:2].copy()
    new[0, :2] = np.nan, -1
    scores = serve(model, X=new)[0]["scores"]
    assert np.isnan(scores[0]).all()
    assert_agrees(model, {"scores": scores[1:]}, new[1:])


def test_the_derivative_of_a_long_spectrum_makes_a_small_graph():
    spectra = RNG.standard_normal((3, 1000))
    model = steps.Derivative(2, window=7, degree=3).fit(spectra)
    assert fd.to_onnx(model).ByteSize() < 200_000
    assert_agrees(model, serve(model, X=spectra)[0], spectra)


@pytest.mark.parametrize(
    ("classes", "labels", "missing"),
    [([-1, 0, 1], [-1, 0, 1], -2), ([1.0, 2.0, 5.0], [1, 2, 5], -1), (["", "?", "a"], ["", "?", "a"], "??")],
)
def test_the_metadata_names_columns_and_classes(classes, labels, missing):
    frame = pd.DataFrame(ROWS, columns=[*"abcde", 'f,"g"', "高"])
    model = fd.LinearDiscriminantAnalysis().fit(frame, np.array(classes)[CODES])
    expected = {"columns": list(frame), "classes": labels, "missing_label": missing}
    assert serve(model, X=ROWS[:0])[1] == expected


@pytest.mark.parametrize("model", [fd.FAMD(3), make_pipeline(fd.FAMD(3), fd.KMeans(3)), fd.MCA(2)])
def test_categories_are_a_second_input(model):
    frame = pd.DataFrame(
        {"kind": NAMES, "x": ROWS[:, 0] + 1.7e9, "size": np.where(ROWS[:, 1] > 20, "L", "S")}
    )
    inputs = {"categories": frame[["kind", "size"]].to_numpy(object), "X": frame[["x"]].to_numpy()}
    if isinstance(model, fd.MCA):
        del frame["x"], inputs["X"]
    model = clone(model).fit(frame)
    inputs["categories"][0, 0] = "never seen"
    outputs, metadata = serve(model, **inputs)
    assert metadata["categorical_columns"] == ["kind", "size"]
    assert np.isnan(list(outputs.values())[-1][0]).all()
    assert_agrees(model, {name: values[1:] for name, values in outputs.items()}, frame[1:])


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.fdm")), ids=lambda file: file.stem)
def test_every_saved_estimator_is_exported_or_refused_with_its_own_reason(file):
    model = fd.load(file)
    try:
        onnx.checker.check_model(fd.to_onnx(model), full_check=True)
    except TypeError as error:
        assert serving_steps._REASONS[type(model).__name__] in str(error)  # noqa: PT017


class Doubled(fd.PCA):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (fd.KernelPCA(2, kernel="rbf"), "KernelPCA to ONNX: it places a new row by the training rows"),
        (fd.ClassicalMDS(2, metric="cityblock"), "ClassicalMDS to ONNX: with a metric that is not Euclidean"),
        (make_pipeline(steps.Difference(), fd.PCA(2)), "Difference to ONNX: .* the row before"),
        (make_pipeline(MinMaxScaler(), fd.PCA(2)), "MinMaxScaler to ONNX: it is not one of fewdims's"),
        (Doubled(2), "Doubled to ONNX: it is not one of fewdims's"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(model, fault, tmp_path):
    with pytest.raises(TypeError, match=fault):
        fd.to_onnx(model.fit(ROWS), tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        fd.to_onnx(fd.PCA(2))


def test_without_onnx_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "fewdims.serving.conversion", raising=False)
    with pytest.raises(ImportError, match=r"fewdims\[onnx\]"):
        fd.to_onnx(fd.PCA(2).fit(ROWS))

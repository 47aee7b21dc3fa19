import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import fewdims as fd
from fewdims.base import Estimator, Projector, aligned, as_seed
from fewdims.matrix import MissingValueError, as_matrix
from tests.models import rows

FRAME = pd.DataFrame(rows(4), index=list("wxyz"), columns=list("abcde"))
LABELS = pd.Series([0, 1, 2, 3], index=list("wxyz"))


def test_none_is_fresh_randomness_and_no_default():
    assert len({as_seed(None) for _ in range(5)}) > 1
    public = [getattr(fd, name) for name in fd.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, Estimator)]
    assert {kind().get_params().get("random_state", 0) for kind in kinds} == {0}


def test_a_series_is_matched_by_its_index():
    longer = pd.concat([LABELS, pd.Series([9], ["v"])])[::-1]
    for labels in LABELS, LABELS[::-1], longer, longer.to_frame():
        assert np.ravel(aligned(labels, FRAME)).tolist() == [0, 1, 2, 3]


def test_without_row_labels_on_both_sides_values_go_by_position():
    backwards = LABELS[::-1]
    for labels, X in [
        (backwards, FRAME.to_numpy()),
        (backwards, FRAME.reset_index(drop=True)),
        (backwards.reset_index(drop=True), FRAME),
        (backwards.tolist(), FRAME),
    ]:
        assert list(aligned(labels, X)) == [3, 2, 1, 0]


def test_shuffled_row_numbers_are_matched_with_a_warning():
    with pytest.warns(UserWarning, match="matched by index"):
        assert aligned(pd.Series(range(4))[::-1], FRAME.reset_index(drop=True)).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("index", "fault"), [("wxyq", "lacks 'z'"), ("wxyy", "repeats")])
def test_an_index_that_does_not_match_is_refused(index, fault):
    with pytest.raises(ValueError, match=f"groups {fault}"):
        aligned(LABELS.set_axis(list(index)), FRAME, "groups")


def test_anndata_gives_the_names_of_rows_and_columns():
    cells = pytest.importorskip("anndata").AnnData(FRAME)
    model = fd.PCA(2).fit(cells)
    assert model.feature_names_in_.tolist() == list("abcde")
    assert_allclose(model.transform(cells), model.transform(FRAME))
    assert aligned(LABELS[::-1], cells).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="column 0 is 'e'"):
        model.transform(cells[:, ::-1])


@pytest.mark.parametrize("n_rows", [1, 20_000])
@pytest.mark.parametrize("kind", [np.asarray, sp.csr_array])
def test_a_projector_loses_no_digits_to_a_large_mean(kind, n_rows):
    X, weights = (rows(n_rows) + 1e4).astype(np.float32), rows(5, 2)
    projector = Projector(weights, np.full(5, 1e4 + 2.0001), np.array([1.0, -1]))
    found = projector(as_matrix(kind(X)))
    assert found.dtype == np.float32
    assert_allclose(found, (X - projector.mean) @ weights + [1, -1], atol=1e-5)
    X[-1, 3] = np.nan
    with pytest.raises(MissingValueError, match=f"row {n_rows - 1}, column 3"):
        projector(as_matrix(kind(X)))


@pytest.mark.parametrize("draw", ["scores", "score_grid", "biplot"])
def test_charts_match_a_series_of_labels_by_its_index(draw):
    frame, kinds = pd.DataFrame(rows(8), index=list("stuvwxyz")), list("aaabbbcc")
    model, series = fd.PCA(3).fit(frame), pd.Series(kinds, frame.index)

    def chart(X, labels):
        return getattr(fd.plot, draw)(model, X, labels).to_dict()["datasets"]

    assert chart(frame, series[::-1]) == chart(frame, kinds)
    # An array has no row labels, whatever the index of a shuffled Series says.
    assert chart(frame.to_numpy(), series.set_axis(range(7, -1, -1))) == chart(frame.to_numpy(), kinds)

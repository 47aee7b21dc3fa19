import fewdims as fd
from tests.models import rows


def fit():
    return fd.EmbeddingReducer(3, n_neighbors=3).fit(rows(60))


def outputs(model):
    return {"reduced": model.transform(rows(4, start=70)), "recalls": model.recall_curve_.to_numpy()}

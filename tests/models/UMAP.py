import fewdims as fd
from tests.models import rows


def fit():
    return fd.UMAP(n_neighbors=5, n_epochs=20).fit(rows(20))


def outputs(model):
    return {"embedding": model.embedding_, "new": model.transform(rows(4, start=18))}

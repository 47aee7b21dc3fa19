import fewdims as fd
from tests.models import rows


def fit():
    return fd.AgglomerativeClustering(3, linkage="average", metric="cosine").fit(rows())


def outputs(model):
    return {"tree": model.linkage_, "cut": model.cut(5), "new": model.assign(rows(4, start=20), rows())}

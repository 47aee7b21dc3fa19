import fewdims as fd
from tests.models import rows


def fit():
    return fd.NMF(3, alpha_W=0.001, l1_ratio=0.5).fit(rows())


def outputs(model):
    weights = model.transform(rows(4, start=20))
    return {"weights": weights, "rows": model.inverse_transform(weights)}

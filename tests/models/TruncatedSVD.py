import fewdims as fd
from tests.models import rows


def fit():
    return fd.TruncatedSVD(3).fit(rows())


def outputs(model):
    scores = model.transform(rows(4, start=20))
    return {"scores": scores, "rows": model.inverse_transform(scores)}

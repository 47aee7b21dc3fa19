import fewdims as fd
from tests.models import rows


def fit():
    return fd.PCA(3, scale=True, whiten=True).fit(rows())


def outputs(model):
    new = rows(4, start=20)
    scores = model.transform(new)
    return {"scores": scores, "rows": model.inverse_transform(scores), "density": model.score_samples(new)}

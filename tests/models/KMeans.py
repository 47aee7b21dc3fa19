import fewdims as fd
from tests.models import rows


def fit():
    return fd.KMeans("auto", metric="cosine").fit(rows(30))


def outputs(model):
    new = rows(6, start=40)
    return {"labels": model.predict(new), "distances": model.transform(new), "score": model.score(new)}

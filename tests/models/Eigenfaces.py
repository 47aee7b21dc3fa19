import fewdims as fd
from tests.models import rows


def fit():
    return fd.Eigenfaces(threshold=0.2).fit(rows(12, 20).reshape(12, 5, 4), list("aabbccaabbcc"))


def outputs(model):
    new = rows(6, 20, start=9).reshape(6, 5, 4)
    return {
        "names": model.predict(new),
        "distances": model.match(new).distances,
        "images": model.reconstruct(new),
    }

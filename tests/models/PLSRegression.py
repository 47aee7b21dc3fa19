import fewdims as fd
from tests.models import rows


def fit():
    return fd.PLSRegression(2).fit(rows()[:, 2:], rows()[:, :2])


def outputs(model):
    new = rows(4, start=20)[:, 2:]
    return {
        "predictions": model.predict(new),
        "scores": model.transform(new),
        "statistics": model.statistics(new),
    }

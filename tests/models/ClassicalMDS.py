import fewdims as fd
from tests.models import rows


def fit():
    return fd.ClassicalMDS(metric="manhattan").fit(rows(20))


def outputs(model):
    return {"eigenvalues": model.eigenvalues_, "new": model.transform(rows(4, start=18))}

import fewdims as fd
from tests.models import rows


def fit():
    return fd.KernelPCA(2, kernel="rbf", gamma="scale").fit(rows(20))


def outputs(model):
    return {"eigenvalues": model.eigenvalues_, "new": model.transform(rows(4, start=18))}

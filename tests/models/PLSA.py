import numpy as np

import fewdims as fd
from tests.models import rows


def counts(n_rows, start=0):
    return np.floor(rows(n_rows, 9, start) ** 2).astype(np.float32)


def fit():
    return fd.PLSA(3).fit(counts(12))


def outputs(model):
    new = counts(4, start=20)
    return {"mixtures": model.transform(new), "topics": model.components_}

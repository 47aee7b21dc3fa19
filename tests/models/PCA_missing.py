import numpy as np
import pandas as pd

import fewdims as fd
from tests.models import rows


def gappy(values):
    values.flat[::7] = np.nan
    return pd.DataFrame(values, columns=list("abcdefgh"))


def fit():
    return fd.PCA("auto", rotation="promax").fit(gappy(rows(60, 8) + np.outer(np.arange(60) % 5, range(8))))


def outputs(model):
    new = gappy(rows(4, 8, start=70))
    return {
        "scores": model.transform(new),
        "filled": model.impute(new),
        "loadings": model.interpret(new).loadings,
        "evidence": str(model.rank_),
    }

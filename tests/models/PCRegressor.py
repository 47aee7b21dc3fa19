import fewdims as fd
from tests.models import rows


def fit():
    return fd.PCRegressor(scale=True).fit(rows()[:, 1:], rows()[:, 0])


def outputs(model):
    return {"predictions": model.predict(rows(4, start=20)[:, 1:]), "coef": model.coef_}

import fewdims as fd
from tests.models import rows


def fit():
    return fd.LinearAutoencoder(scale=True).fit(rows())


def outputs(model):
    codes = model.transform(rows(4, start=20))
    return {"codes": codes, "rows": model.inverse_transform(codes)}

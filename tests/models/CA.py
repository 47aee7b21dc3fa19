import fewdims as fd
from tests.models import rows


def fit():
    return fd.CA(2).fit(rows())


def outputs(model):
    return {"scores": model.transform(rows(4, start=20)), "columns": model.column_coordinates_}

import fewdims as fd
from tests.models import rows


def fit():
    return fd.PCClassifier(2).fit(rows(), list("abc") * 4)


def outputs(model):
    new = rows(4, start=20)
    return {"classes": model.predict(new), "odds": model.predict_proba(new)}

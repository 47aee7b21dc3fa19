import fewdims as fd
from tests.models import rows


def fit():
    return fd.LinearDiscriminantAnalysis().fit(rows(), list("abc") * 4)


def outputs(model):
    new = rows(4, start=20)
    return {"scores": model.transform(new), "classes": model.predict(new), "odds": model.predict_proba(new)}

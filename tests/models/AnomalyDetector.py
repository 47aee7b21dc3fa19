import fewdims as fd
from tests.models import rows


def fit():
    return fd.AnomalyDetector().fit(rows(40))


def outputs(model):
    new = rows(4, start=50) ** 1.2
    return {
        "alarms": model.predict(new),
        "statistics": model.statistics(new),
        "parts": model.contributions(new),
    }

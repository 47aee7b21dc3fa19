import fewdims as fd
from tests.models import rows


def fit():
    return fd.FactorAnalysis(2, rotation="promax").fit(rows(n_columns=6))


def outputs(model):
    new = rows(4, 6, start=20)
    return {
        "scores": model.transform(new),
        "density": model.score_samples(new),
        "test": model.chi_square_.p_value,
    }

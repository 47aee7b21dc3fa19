import numpy as np
import pandas as pd

import fewdims as fd
from tests.models import rows


def table(n_rows, start=0):
    numbers = rows(n_rows, start=start)
    words = pd.DataFrame(np.where(numbers[:, :3] > 2, "yes", "no"), columns=["a", "b", "c"])
    words.iloc[1, 0] = None
    return words.assign(x=numbers[:, 3])


def fit():
    return fd.FAMD(2).fit(table(30))


def outputs(model):
    new = table(6, start=40)
    return {"scores": model.transform(new), "categories": model.interpret(new).category_coordinates}

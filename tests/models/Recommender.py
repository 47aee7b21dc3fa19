import numpy as np
import pandas as pd

import fewdims as fd
from tests.models import rows


def fit():
    table = rows(24, 9)
    users, items = np.nonzero(np.arange(table.size).reshape(table.shape) % 4)
    pairs = pd.DataFrame({"user": users, "item": [f"item {item}" for item in items]})
    return fd.Recommender(4).fit(pairs, table[users, items])


def outputs(model):
    best = model.recommend([0, 5], rank_by="rating")
    return {
        "table": model.complete(),
        "items": best["item"],
        "scores": best["score"],
        "newcomer": model.recommend_for({"item 0": 3, "item 1": 1.5}, rank_by="rating")["score"],
        "similar": model.similar_items("item 0", rank_by="rating")["score"],
        "bias": model.item_bias_,
    }

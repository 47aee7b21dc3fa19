"""Writes customers.csv: made-up answers of 450 customers of a grocer, in numbers and in categories."""

import numpy as np
import pandas as pd

# For each of three hidden kinds of customer: the mean of a number, or the chances of the categories.
NUMBERS = {
    "age": ([27, 42, 66], 0.16),
    "visits": ([11, 4, 9], 0.3),
    "basket": ([14, 85, 26], 0.3),
    "satisfaction": ([7, 5.5, 7.5], 0.18),
}
CATEGORIES = {
    "comes_by": (["foot", "car", "bus"], [[0.8, 0.05, 0.15], [0.05, 0.9, 0.05], [0.25, 0.15, 0.6]]),
    "pays_by": (["phone", "card", "cash"], [[0.75, 0.2, 0.05], [0.15, 0.8, 0.05], [0.02, 0.28, 0.7]]),
    "shops_in": (
        ["evening", "weekend", "morning"],
        [[0.8, 0.15, 0.05], [0.2, 0.75, 0.05], [0.05, 0.1, 0.85]],
    ),
    "children": (["yes", "no"], [[0.1, 0.9], [0.8, 0.2], [0.05, 0.95]]),
}

rng = np.random.default_rng(0)
kinds = rng.choice(3, 450, p=[0.3, 0.45, 0.25])
table = pd.DataFrame()
for name, (means, spread) in NUMBERS.items():
    table[name] = (np.take(means, kinds) * rng.lognormal(0, spread, len(kinds))).round().astype(int)
for name, (categories, chances) in CATEGORIES.items():
    table[name] = [rng.choice(categories, p=chances[kind]) for kind in kinds]

table["satisfaction"] = table["satisfaction"].clip(1, 10)
table["pays_by"] = table["pays_by"].mask(rng.random(len(table)) < 0.04)
table.to_csv("customers.csv", index=False)

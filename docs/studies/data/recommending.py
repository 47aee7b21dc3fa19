"""Writes purchases.csv: the made-up purchases of 500 readers, among 120 books of 6 genres.

Each reader favours one or two genres, and some books are bestsellers with everyone.
"""

import numpy as np
import pandas as pd

GENRES = ["crime", "history", "poetry", "science", "travel", "cookery"]

rng = np.random.default_rng(0)
books = [f"{genre}-{number}" for genre in GENRES for number in range(1, 21)]
popularity = np.tile(1 / np.arange(1, 21) ** 0.7, len(GENRES))

rows = []
for reader in range(1, 501):
    chances = popularity * np.repeat(0.02 + rng.dirichlet([0.15] * len(GENRES)), 20)
    bought = rng.choice(books, rng.integers(5, 16), replace=False, p=chances / chances.sum())
    rows += [(reader, book) for book in bought]
pd.DataFrame(rows, columns=["user", "item"]).to_csv("purchases.csv", index=False)

"""Ratings with a known structure."""

import warnings

import numpy as np

import fewdims as fd


def log(n_users=60, n_items=40, n_ratings=1200, rank=2, noise=0.1, bias=0.3, skew=0.0, seed=0):
    """Distinct pairs and their ratings: 3, plus two biases, plus factors of variance 1 in all, plus noise."""
    random = np.random.default_rng(seed)
    weights = np.outer(*(random.lognormal(0, skew, count) for count in (n_users, n_items))).ravel()
    cells = np.argpartition(random.exponential(size=len(weights)) / weights, n_ratings - 1)[:n_ratings]
    users, items = np.divmod(random.permutation(cells), n_items)
    left, right = (
        random.normal(size=(count, rank + 1))[ids] for count, ids in ((n_users, users), (n_items, items))
    )
    truth = bias * (left[:, 0] + right[:, 0]) + np.vecdot(left[:, 1:], right[:, 1:]) / max(rank, 1) ** 0.5
    return np.column_stack([users, items]), 3 + truth + random.normal(0, noise, n_ratings)


def held_out_rmse(X, y, **parameters):
    """The error on the first fifth, of a model of the rest."""
    cut = len(y) // 5
    model = fd.Recommender(**parameters).fit(X[cut:], y[cut:])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return np.sqrt(np.mean((model.predict(X[:cut]) - y[:cut]) ** 2))


def clicks(n_users=400, n_items=120, n_groups=6, n_each=10, seed=0):
    """Pairs in which user u mostly picks the items that equal u modulo ``n_groups``."""
    random = np.random.default_rng(seed)
    same = np.arange(n_users)[:, None] % n_groups == np.arange(n_items) % n_groups
    weights = np.where(same, 5.0 * n_groups, 1) * random.lognormal(0, 0.6, n_items)
    items = np.argsort(random.exponential(size=weights.shape) / weights)[:, :n_each]
    return random.permutation(np.column_stack([np.arange(n_users).repeat(n_each), items.ravel()]))

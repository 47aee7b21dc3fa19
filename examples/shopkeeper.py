"""Recommend from a log of ratings, to a known user and to a new one."""

import numpy as np

import fewdims as fd

random = np.random.default_rng(0)
stars = (3 + 0.7 * random.normal(size=(200, 2)) @ random.normal(size=(2, 60))).round().clip(1, 5)
pairs = np.argwhere(random.random(stars.shape) < 0.3)

model = fd.Recommender().fit(pairs, stars[tuple(pairs.T)])
print(model.recommend(42, top=3))
print(model.recommend_for({3: 5, 10: 1}, top=3))

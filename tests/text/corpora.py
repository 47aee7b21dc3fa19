"""Small corpora whose answers are plain to see."""

import numpy as np

LESSONS = [
    "Pupils learn algebra at school",
    "Pupils study algebra at school",
    "Students learn and study for the school exam",
    "I study",
    "Bake the bread in a hot oven",
    "The oven bakes bread and cake",
    "Cake needs flour and a hot oven",
]
THEMES = [
    ["rocket", "orbit", "launch", "planet", "comet", "lunar"],
    ["基金", "股票", "市场", "投资", "银行", "利率"],
    ["bread", "oven", "flour", "yeast", "dough", "butter"],
]


def themed(sizes=(10, 30, 20), length=20):
    """Texts that each draw on one theme, and the theme of each."""
    rng, themes = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return [" ".join(rng.choice(THEMES[theme], length)) for theme in themes], themes

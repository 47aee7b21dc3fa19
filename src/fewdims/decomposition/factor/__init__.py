"""Exploratory factor analysis. Import the estimator from `fewdims.decomposition`.

`correlations` summarises the rows, `parallel` counts the factors, `extraction` finds them, and `fit_indices`
and `reliability` judge them.
"""

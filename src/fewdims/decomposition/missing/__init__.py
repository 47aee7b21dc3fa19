"""Missing values: probabilistic PCA of the observed cells, and imputation from any fitted linear model.

`observed` standardises the table, `em` fits a `model` to it, and `incomplete` turns that into principal
components. `backend` picks the portable or the compiled form of the steps that visit every cell.
"""

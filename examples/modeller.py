"""Our estimators inside scikit-learn's pipelines and cross-validation."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fewdims as fd

X, y = load_digits(return_X_y=True)
model = make_pipeline(fd.PCA(0.95), fd.LinearDiscriminantAnalysis())
print(f"{cross_val_score(model, X, y).mean():.1%} of held-out digits are right")

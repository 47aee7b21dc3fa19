"""The table of commands.

A command's module imports nothing heavy at its top, so that ``--help`` answers at once. It defines a function
of the command's name, as pca.py does. If ``fewdims apply`` should do more with its models than transform
rows, it also defines ``apply_model``, as kmeans.py does.
"""

from importlib import import_module
from types import ModuleType

# Each command, in the order that --help lists them, and its module.
COMMANDS = {
    "pca": "pca",
    "svd": "svd",
    "factor": "factor",
    "mca": "categorical",
    "famd": "categorical",
    "ca": "categorical",
    "fisher": "fisher",
    "pcr": "regression",
    "pls": "regression",
    "kmeans": "kmeans",
    "nmf": "nmf",
    "topics": "topics",
    "lsi": "lsi",
    "search": "lsi",
    "tree": "tree",
    "umap": "maps",
    "tsne": "maps",
    "lle": "maps",
    "mds": "maps",
    "kernel-pca": "maps",
    "embeddings": "embeddings",
    "ratings": "ratings",
    "recommend": "ratings",
    "anomaly": "anomaly",
    "image": "images",
    "denoise": "denoise",
    "faces": "images",
    "apply": "apply",
    "export": "export",
    "peek": "peek",
    "warm-up": "warm_up",
}

# A model that was saved from Python names no command. These are applied as that command's models are.
COMMAND_OF_ESTIMATOR = {
    "AnomalyDetector": "anomaly",
    "CA": "ca",
    "Eigenfaces": "faces",
    "FactorAnalysis": "factor",
    "FAMD": "famd",
    "KMeans": "kmeans",
    "LinearDiscriminantAnalysis": "fisher",
    "LSI": "lsi",
    "MCA": "mca",
    "PCClassifier": "pcr",
    "PCRegressor": "pcr",
    "PLSRegression": "pls",
    "Recommender": "ratings",
}


def module_of(command: str) -> ModuleType:
    return import_module(f"{__package__}.{COMMANDS[command]}")

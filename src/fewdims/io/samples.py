"""The small data sets that scikit-learn installs with itself. Nothing is downloaded."""

from .table import Table
from .wording import listing

PREFIX = "sample:"
# The name of each sample's label column.
_LABELS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}


def load_sample(source: str) -> Table:
    import pandas as pd
    from sklearn import datasets

    name = source.removeprefix(PREFIX).replace("-", "_")
    if name not in _LABELS:
        raise ValueError(f"There is no sample {name!r}. The samples are {listing(_LABELS)}.")
    bunch = getattr(datasets, f"load_{name}")(**({"scaled": False} if name == "diabetes" else {}))
    frame = pd.DataFrame(bunch.data, columns=list(map(str, bunch.feature_names)))
    frame[_LABELS[name]] = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    layout = (f"The {name} sample that comes with scikit-learn.",)
    shape = bunch.images.shape[1:] if "images" in bunch else None
    return Table(source, frame, layout=layout, label=_LABELS[name], image_shape=shape)

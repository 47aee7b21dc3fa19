"""The small data sets that scikit-learn installs with itself. Nothing is downloaded."""

from dataclasses import replace

import pyarrow as pa

from ..wording import listing
from .records import ArrowReader

PREFIX = "sample:"
# The name of each sample's label column.
_LABELS = {
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
    "digits": "digit",
    "iris": "species",
    "wine": "cultivar",
}


def sample_reader(source: str) -> ArrowReader:
    from sklearn import datasets

    name = source.removeprefix(PREFIX).replace("-", "_")
    if name not in _LABELS:
        raise ValueError(f"There is no sample {name!r}. The samples are {listing(_LABELS)}.")
    bunch = getattr(datasets, f"load_{name}")(**({"scaled": False} if name == "diabetes" else {}))
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    table = pa.table([*bunch.data.T, labels], [*map(str, bunch.feature_names), _LABELS[name]])
    reader = ArrowReader(source, table, f"The {name} sample that comes with scikit-learn.")
    shape = bunch.images.shape[1:] if "images" in bunch else None
    reader.header = replace(reader.header, label=_LABELS[name], image_shape=shape)
    return reader

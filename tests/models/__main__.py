"""``python -m tests.models NAME`` writes the model file and the outputs of a new case."""

import sys

import numpy as np

from tests.models import FOLDER, case

for name in sys.argv[1:]:
    if (path := FOLDER / f"{name}.fdm").exists():
        sys.exit(f"{path.name} exists. Once released it must never change: add a case under another name.")
    model = case(name).fit()
    outputs = {key: np.asarray(value) for key, value in case(name).outputs(model).items()}
    texts = {key: value.astype(str) for key, value in outputs.items() if value.dtype == object}
    model.save(path)
    np.savez_compressed(FOLDER / f"{name}.npz", **outputs | texts)

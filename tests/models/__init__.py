"""Model files as the first release of each estimator wrote them, which every later release must open.

An estimator NAME has three files here:

- ``NAME.py``, written by hand, with ``fit()``, which returns a small fitted model, and ``outputs(model)``,
  which returns a dict of arrays. More cases of one estimator are named ``NAME_anything``.
- ``NAME.fdm`` and ``NAME.npz``, written once by ``python -m tests.models NAME``.

``format_2/`` holds the same cases as release 0.1.0 wrote them, and the models that its commands saved; see
commands.py. None of these files may ever be written again.
"""

import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def case(name):
    return import_module(f"tests.models.{name}")


def unpacked(path):
    """The bytes of all that a model file holds. Its own bytes are partly compressed, and hide their text."""
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def rows(n_rows=12, n_columns=5, start=0):
    """Positive numbers from a formula, since a random stream may change between NumPy's releases."""
    row, column = np.ogrid[start : start + n_rows, 1 : n_columns + 1]
    return 2 + np.sin(row * column**1.5 + column) / column + np.cos(0.7 * row) * np.sin(column)

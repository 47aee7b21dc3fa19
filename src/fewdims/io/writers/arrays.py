"""ZIP files of .npy arrays."""

import zipfile
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from fewdims.typing import FilePath

from .drafts import writing


def write_arrays(arrays: Mapping[str, ArrayLike], path: FilePath) -> None:
    """Write arrays by name to an .npz file that ``numpy.load`` opens without pickle."""
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in zip(arrays, map(np.asarray, arrays.values()), strict=True):
            write_member(archive, f"{name}.npy", array.astype(str) if array.dtype.hasobject else array)


def write_member(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    """With no date, so that the same array gives the same bytes. NumPy's own writer would copy it."""
    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(array.ravel("A").view(np.uint8).data)

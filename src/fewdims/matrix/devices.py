"""Arrays of other libraries. Blocks stay on their device; only small operands and totals travel.

They are typed as NumPy's, since portable code asks of them only what the array API offers.
"""

import sys
from types import ModuleType
from typing import TypeGuard

import array_api_compat as compat
import numpy as np


def is_dask(data: object) -> bool:
    return type(data).__module__.startswith("dask")


def is_foreign(data: object) -> TypeGuard[np.ndarray]:
    """Whether this is an array of another library, which may be on a device."""
    if isinstance(data, np.ndarray | np.generic):
        return False
    return hasattr(type(data), "__dlpack__") and hasattr(data, "device")


def namespace(array: object) -> ModuleType:
    """The array API's functions for this array."""
    return np if isinstance(array, np.ndarray) else compat.array_namespace(array)


def numpy_dtype(array: np.ndarray) -> np.dtype:
    dtype: object = array.dtype
    return dtype if isinstance(dtype, np.dtype) else np.dtype(dtype_name(array))


def dtype_name(array: np.ndarray) -> str:
    return str(array.dtype).rpartition(".")[2]


def cast(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The array in this dtype, on its own device. It is not copied if it has that dtype already."""
    xp = namespace(array)
    if xp is np:
        return array.astype(dtype, copy=False)
    return xp.astype(array, getattr(xp, dtype.name), copy=False)


def to_device(block: object, array: np.ndarray) -> np.ndarray:
    """``array`` in the library and on the device of ``block``."""
    if not (is_foreign(block) and isinstance(array, np.ndarray)):
        return array
    return namespace(block).asarray(array.copy(), device=compat.device(block))


def to_host(array: object) -> np.ndarray:
    """A NumPy array with these values."""
    if isinstance(array, np.ndarray):
        return array
    if compat.is_cupy_array(array):
        return sys.modules["cupy"].asnumpy(array)
    if compat.is_torch_array(array):
        return array.detach().cpu().resolve_conj().numpy()
    if not is_foreign(array):
        return np.asarray(array)
    # Totals are updated in place, and DLPack may give a read-only view.
    return np.require(np.from_dlpack(array, device="cpu"), requirements="W")


def adjoint(array: np.ndarray) -> np.ndarray:
    """The transpose, conjugated where complex."""
    if numpy_dtype(array).kind != "c":
        return array.T
    return (array.conj() if hasattr(array, "conj") else namespace(array).conj(array)).T

"""Arrays of other libraries. Blocks stay on their device; only small operands and totals travel."""

from typing import Any

import numpy as np


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask")


def is_foreign(data: Any) -> bool:
    """Whether this is an array of another library, which may be on a device."""
    return (
        not isinstance(data, np.ndarray | np.generic)
        and hasattr(type(data), "__dlpack__")
        and hasattr(data, "device")
    )


def namespace(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def numpy_dtype(array: Any) -> np.dtype:
    if isinstance(array.dtype, np.dtype):
        return array.dtype
    name = str(array.dtype).rpartition(".")[2]
    return np.dtype("float32" if name == "bfloat16" else name)


def cast(array: Any, dtype: np.dtype) -> Any:
    if isinstance(array, np.ndarray):
        return array.astype(dtype, copy=False)
    xp = namespace(array)
    return xp.astype(array, getattr(xp, dtype.name), copy=False)


def to_device(block: Any, array: Any) -> Any:
    """``array`` in the library and on the device of ``block``."""
    if not (is_foreign(block) and isinstance(array, np.ndarray)):
        return array
    return namespace(block).asarray(array.copy(), device=block.device)


def to_host(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    from array_api_compat import is_cupy_array, is_torch_array

    if is_cupy_array(array):
        return array.get()
    if is_torch_array(array):
        return array.detach().cpu().resolve_conj().numpy()
    # Totals are updated in place, and DLPack may give a read-only view.
    return np.require(np.from_dlpack(array), requirements="W")


def adjoint(array: Any) -> Any:
    """The transpose, conjugated where complex."""
    if numpy_dtype(array).kind != "c":
        return array.T
    return (array.conj() if hasattr(array, "conj") else namespace(array).conj(array)).T

"""Keeps a device's products at full precision, and refuses a device that cannot give it."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import array_api_compat as compat
import numpy as np

from .devices import cast, dtype_name, numpy_dtype, to_device, to_host
from .overrides import Override

# Large enough that a GPU would give the product to its reduced-precision units.
_PROBE_SIDE = 64
# It needs 21 bits, and TF32 keeps 11.
_PROBE_VALUE = 1 + 2.0**-20


def _torch_matmul_precisions() -> list[str]:
    torch = sys.modules["torch"]
    if hasattr(torch.backends, "fp32_precision"):
        return [torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision]
    return [torch.get_float32_matmul_precision()]


def _set_torch_matmul_precisions(precisions: list[str]) -> None:
    torch = sys.modules["torch"]
    if hasattr(torch.backends, "fp32_precision"):
        torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision = precisions
    else:
        torch.set_float32_matmul_precision("highest" if precisions[0] == "ieee" else precisions[0])


_no_torch_tf32 = Override(_torch_matmul_precisions, _set_torch_matmul_precisions, ["ieee", "ieee"])


@contextmanager
def full_precision(array: object) -> Iterator[None]:
    """Meanwhile, make the array's device current, and switch off autocast and TF32 for it."""
    with ExitStack() as stack:
        if compat.is_torch_array(array):
            stack.enter_context(_no_torch_tf32.held())
            stack.enter_context(sys.modules["torch"].autocast(array.device.type, enabled=False))
        elif compat.is_jax_array(array):
            stack.enter_context(sys.modules["jax"].default_matmul_precision("highest"))
        elif compat.is_cupy_array(array):
            stack.enter_context(compat.device(array))
        yield


def at_full_precision(array: np.ndarray) -> np.ndarray:
    """A device's array in a dtype that NumPy has too, if its device can keep the accuracy promise."""
    _require_full_precision(array)
    name = dtype_name(array)
    if name.startswith(("bfloat", "float8", "float4")):
        return cast(array, np.dtype(np.float32))
    return cast(array, np.dtype(np.uint8)) if name == "bool" else array


def _require_full_precision(array: np.ndarray) -> None:
    advice = "Move the data to the host, as a NumPy array."
    if compat.is_jax_array(array):
        advice = "Call jax.config.update('jax_enable_x64', True) first, or pass a NumPy array."
    with full_precision(array):
        if not _has_float64(array):
            raise ValueError(f"The device {array.device} has no float64, which accurate sums need. {advice}")
        identity = to_device(array, np.eye(_PROBE_SIDE, dtype=np.float32))
        if to_host((identity * _PROBE_VALUE) @ identity)[0, 0] != _PROBE_VALUE:
            raise ValueError(
                f"The device {array.device} multiplies float32 at lower precision, such as TF32, so "
                "the answer would be wrong. Switch that off (in CuPy, unset CUPY_TF32), or use NumPy."
            )


def _has_float64(array: np.ndarray) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            return numpy_dtype(to_device(array, np.zeros(1))) == np.float64
        except (TypeError, ValueError, RuntimeError):
            return False

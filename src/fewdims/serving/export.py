"""`to_onnx`. Only a call imports onnx, which is an extra."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from fewdims.base import Estimator, check_choice
from fewdims.io import writing
from fewdims.typing import FilePath

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(
    model: Estimator | Pipeline,
    path: FilePath | None = None,
    *,
    dtype: Literal["float64", "float32"] = "float64",
) -> "ModelProto":
    """Convert a model whose prediction is a linear map or a nearest centre to ONNX, with its earlier steps.

    The graph's input is ``X``, and for categorical columns ``categories``. Its outputs are those of
    ``label``, ``prediction``, ``probabilities``, ``distances`` and ``scores`` that the model has. A row with
    a missing value gets NaN, and a label that is no class. It needs the ``onnx`` extra.

    Parameters
    ----------
    model : fitted estimator, or a pipeline of them
        A pipeline may also hold scikit-learn's ``StandardScaler``.
    path : str or path, optional
        A file to write, whole or not at all.
    dtype : {"float64", "float32"}, default="float64"
        That of ``X`` and of the outputs. The arithmetic between them is always in float64.

    Returns
    -------
    onnx.ModelProto
        Its metadata names the columns and the classes, as JSON.

    Raises
    ------
    TypeError
        If a step cannot be exported. The message says why.

    See Also
    --------
    save : Write any model to a file for Python.

    Examples
    --------
    >>> import fewdims as fd
    >>> exported = fd.to_onnx(fd.KMeans(3).fit(fd.read("sample:iris")), "iris.onnx")
    >>> [output.name for output in exported.graph.output]
    ['label', 'distances']
    """
    check_choice("dtype", dtype, ("float64", "float32"))
    try:
        from .conversion import converted
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise ImportError("Export needs onnx. Install it with: pip install 'fewdims[onnx]'") from None
    exported = converted(model, np.dtype(dtype))
    if path is not None:
        with writing(path) as draft:
            draft.write_bytes(exported.SerializeToString())
    return exported

"""Arithmetic that records itself as an ONNX graph. It knows no model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from fewdims import __version__

# Old enough for ONNX Runtime 1.15, of 2023.
_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8

Operand: TypeAlias = "Tensor | ArrayLike"


class Graph:
    """Collects inputs, operations and constants."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: DTypeLike, n_columns: int) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, _onnx_type(dtype), ["rows", n_columns]))
        return Tensor(self, name)

    def op(self, kind: str, *operands: Operand, domain: str = "", **attributes: object) -> Tensor:
        """An operation by its ONNX name. Operands that are no `Tensor` become constants."""
        name, inputs = f"{kind}_{len(self._nodes)}", [self._name_of(operand) for operand in operands]
        node = helper.make_node(kind, inputs, [name], name, domain=domain)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        return Tensor(self, name)

    def model(self, outputs: Mapping[str, Tensor], metadata: Mapping[str, str]) -> onnx.ModelProto:
        nodes = [
            helper.make_node("Identity", [tensor.name], [name], name) for name, tensor in outputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        domains = sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            helper.make_graph(self._nodes + nodes, "fewdims", self._inputs, results, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            producer_name="fewdims",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata))
        # This gives the outputs their types and shapes.
        return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True, data_prop=True)

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, Tensor):
            return operand.name
        values, name = np.asarray(operand), f"constant_{len(self._constants)}"
        dtype = {"f": np.float64, "i": np.int64, "U": object}.get(values.dtype.kind, values.dtype)
        self._constants.append(numpy_helper.from_array(values.astype(dtype), name))
        return name


@dataclass(frozen=True)
class Tensor:
    """A value of the graph with a row for each sample. Floats are float64, and broadcast as in NumPy."""

    graph: Graph
    name: str

    def op(self, kind: str, *others: Operand, **attributes: object) -> Tensor:
        return self.graph.op(kind, self, *others, domain="", **attributes)

    def __add__(self, other: Operand) -> Tensor:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> Tensor:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> Tensor:
        return self.op("MatMul", other)

    def __lt__(self, other: Operand) -> Tensor:
        return self.op("Less", other)

    def __abs__(self) -> Tensor:
        return self.op("Abs")

    def choose(self, if_true: Operand, if_false: Operand) -> Tensor:
        """NumPy's ``where``, with this as the condition."""
        return self.op("Where", if_true, if_false)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", to=_onnx_type(dtype))

    def row_sums(self) -> Tensor:
        """As a column."""
        return self.op("ReduceSum", [1])

    def columns(self, places: ArrayLike) -> Tensor:
        """``self[:, places]``."""
        return self.op("Gather", places, axis=1)

    def rows_of(self, table: np.ndarray) -> Tensor:
        """``table[self]``, for a vector of indices."""
        return self.graph.op("Gather", table, self)

    def places_among(self, names: Sequence[str]) -> Tensor:
        """For each string, its index among the names; or their number if it is not there."""
        return self.graph.op(
            "LabelEncoder",
            self,
            domain="ai.onnx.ml",
            keys_strings=list(names),
            values_int64s=list(range(len(names))),
            default_int64=len(names),
        )


def _onnx_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

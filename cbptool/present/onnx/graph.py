"""A small way to write an ONNX graph as expressions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cbptool import __version__
from cbptool.errors import ModelError

DOUBLE, STRING, INT64 = (getattr(onnx.TensorProto, name) for name in ("DOUBLE", "STRING", "INT64"))
_OPSET, _ML_OPSET, _IR_VERSION = 20, 2, 9
_MOST_BYTES = 2**31 - 2**24


class Graph:
    """`graph("Add", a, b)` adds a node and returns its output's name. Operands that are no names become constants."""

    def __init__(self, matrix: Sequence[str] = ()) -> None:
        """With a `matrix` of column names there is one input X; else each column is an input, under its name."""
        self._matrix = {name: place for place, name in enumerate(matrix)}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: dict[str, Any] = {}
        self._outputs: list[Any] = []
        self._bytes = 0

    def _name(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        self._bytes += array.nbytes
        if self._bytes > _MOST_BYTES:
            raise ModelError("this model is past ONNX's limit of 2 GB; train it with fewer units or with --pca")
        self._constants.append(
            numpy_helper.from_array(
                array.astype(object) if array.dtype.kind == "U" else array, f"/c{len(self._constants)}"
            )
        )
        return str(self._constants[-1].name)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        name = f"/n{len(self._nodes)}"
        self._nodes.append(
            helper.make_node(operator, [self._name(operand) for operand in operands], [name], **attributes)
        )
        return name

    def cast(self, value: str, dtype: type) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _input(self, name: str, kind: int, width: int) -> str:
        self._inputs[name] = helper.make_tensor_value_info(name, kind, ["rows", width])
        return name

    def numbers(self, columns: Sequence[str]) -> str:
        if not self._matrix:
            return self("Concat", *(self._input(name, DOUBLE, 1) for name in columns), axis=1)
        matrix = self._input("X", DOUBLE, len(self._matrix))
        return self("Gather", matrix, [self._matrix[name] for name in columns], axis=1)

    def text(self, column: str) -> str:
        return self._input(column, STRING, 1)

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        if name in self._inputs:
            raise ModelError(f"the column {name!r} has the name of an ONNX output; rename it and train again")
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def serialised(self, columns: Sequence[str], metadata: dict[str, str]) -> bytes:
        inputs = [self._inputs[name] for name in (["X"] if self._matrix else columns)]
        graph = helper.make_graph(self._nodes, "cbptool", inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("ai.onnx.ml", _ML_OPSET)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="cbptool", producer_version=__version__
        )
        helper.set_model_props(model, metadata)
        onnx.checker.check_model(model)
        return bytes(model.SerializeToString())

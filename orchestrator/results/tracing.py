"""Arithmetic that writes an ONNX graph as it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

OPSET, IR_VERSION = 17, 8  # old enough for the runtimes that robots ship with
TYPES = {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}


class Trace:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Value:
        """Inputs are earlier values, or constants."""
        names = []
        for value in inputs:
            if not isinstance(value, Value):
                self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
            names.append(value.name if isinstance(value, Value) else self._constants[-1].name)
        self._nodes.append(
            helper.make_node(operator, names, [output := output or f"v{len(self._nodes)}"], **attributes)
        )
        return Value(self, output)

    def to_bytes(self, inputs: list[Any], outputs: list[Any]) -> bytes:
        graph, opsets = (
            helper.make_graph(self._nodes, "policy", inputs, outputs, self._constants),
            [helper.make_opsetid("", OPSET)],
        )
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="ogmarl")
        checker.check_model(model)
        return bytes(model.SerializeToString())


def _operator(name: str) -> Callable[..., Value]:
    return lambda value, *others: value.graph.add(name, value, *others)


@dataclass(frozen=True)
class Value:
    graph: Trace
    name: str

    __add__, __sub__, __mul__, __truediv__ = (_operator(name) for name in ("Add", "Sub", "Mul", "Div"))
    __gt__, __le__, __abs__ = (_operator(name) for name in ("Greater", "LessOrEqual", "Abs"))
    __and__, __or__, __invert__ = (_operator(name) for name in ("And", "Or", "Not"))

    def __getitem__(self, columns: slice) -> Value:
        return self.graph.add("Slice", self, [columns.start], [columns.stop], [1])

    def clip(self, low: Any, high: Any) -> Value:
        return self.graph.add("Min", self.graph.add("Max", self, low), high)

    def cast(self, dtype: str) -> Value:
        return self.graph.add("Cast", self, to=TYPES[dtype])

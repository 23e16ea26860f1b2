"""Writes a torch network as an ONNX model.

The network is called once on symbolic tensors, which record an ONNX node for each operation.
An operation that `_Symbol` lacks is refused, never approximated. torch's own exporter would need
further packages and seconds for each model, and cannot write an operator set as old as ours.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from mocaptk.errors import MocaptkError, require_extra

_PRODUCER = "mocaptk"
_OPSET, _IR_VERSION = 13, 7  # old enough for any runtime in use
_END = 2**62  # of a slice that has none

Shape = tuple[int | str, ...]
"""Without the leading batch dimension. A string names a dimension that may have any size."""


@dataclass(frozen=True)
class Network:
    """A torch module, or a function of some, with names for its inputs and for its one output."""

    forward: Callable[..., Tensor]
    inputs: Mapping[str, Shape]
    """In the order of `forward`'s arguments."""
    output: tuple[str, Shape]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Each value is saved as JSON."""


def to_onnx(network: Network) -> bytes:
    """The content of an .onnx file. Raises MocaptkError for a layer that cannot be exported."""
    inputs, outputs = (
        {name: ("batch", *shape) for name, shape in each}
        for each in (network.inputs.items(), [network.output])
    )
    texts = {key: json.dumps(value) for key, value in network.metadata.items()}
    return graph_to_onnx(lambda *given: [network.forward(*given)], inputs, outputs, texts)


def graph_to_onnx(
    forward: Callable[..., Sequence[Tensor]],
    inputs: Mapping[str, Shape],
    outputs: Mapping[str, Shape],
    metadata: Mapping[str, str],
) -> bytes:
    """As `to_onnx`, for any number of outputs. These shapes are whole, and the metadata is text."""
    require_extra("onnx")
    from onnx import TensorProto, helper

    def declared(shapes: Mapping[str, Shape]) -> list[Any]:
        return [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in shapes.items()]

    graph = helper.make_graph([], "policy", declared(inputs), declared(outputs))
    results: Any = forward(*(_Symbol(graph, name) for name in inputs))
    for result, name in zip(results, outputs, strict=True):
        graph.node.append(helper.make_node("Identity", [result.name], [name]))
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        graph, producer_name=_PRODUCER, opset_imports=opsets, ir_version=_IR_VERSION
    )
    helper.set_model_props(model, dict(metadata))
    return bytes(model.SerializeToString())


def is_exported_model(content: bytes) -> bool:
    """Whether `to_onnx` wrote this. A model starts with its IR version and its producer's name."""
    return content.startswith(_PRODUCER.encode(), 4)


def _operator(name: str, reflected: bool = False) -> Callable[..., "_Symbol"]:
    """A method for the ONNX operator that takes the same arguments as torch's."""

    def method(self: "_Symbol", *others: Any) -> "_Symbol":
        return self.node(name, *others, self) if reflected else self.node(name, self, *others)

    return method


def _refuse(operation: str) -> NoReturn:
    raise MocaptkError(
        f"This network uses `{operation}`, which mocaptk cannot write as ONNX. "
        "Use mocaptk.load_policy to run it in Python."
    )


class _Symbol:
    """A tensor in an ONNX graph. Its methods are those torch operations that our policies use."""

    def __init__(self, graph: Any, name: str) -> None:
        self.graph, self.name = graph, name

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "_Symbol":
        """Add a node to the graph. A list is a constant of integers, and a number is a float."""
        from onnx import helper, numpy_helper

        output, names = f"value_{len(self.graph.node)}", []
        for number, value in enumerate(inputs):
            names.append(value.name if isinstance(value, _Symbol) else f"{output}_input_{number}")
            if not isinstance(value, _Symbol):
                array = value.numpy(force=True) if isinstance(value, Tensor) else value
                array = np.asarray(array, np.int64 if isinstance(value, list) else np.float32)
                self.graph.initializer.append(numpy_helper.from_array(array, names[-1]))
        self.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return _Symbol(self.graph, output)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        """torch calls this in place of any function that is given a symbol."""
        name, (first, *rest) = function.__name__, args
        if name == "cat":
            return _cat(*args, **kwargs or {})
        if not isinstance(first, _Symbol):
            name, first, rest = f"__r{name}__", rest[0], [first]
        return getattr(first, name)(*rest, **kwargs or {})

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(name)

    def __bool__(self) -> NoReturn:
        _refuse("if")

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, clone = _operator("Div"), _operator("Identity")
    abs, sqrt, log = _operator("Abs"), _operator("Sqrt"), _operator("Log")
    tanh, asinh = _operator("Tanh"), _operator("Asinh")
    minimum, maximum = _operator("Min"), _operator("Max")

    def linear(self, weight: Tensor, bias: Tensor | None) -> "_Symbol":
        product = self.node("MatMul", self, weight.T)
        return product if bias is None else product + bias

    def relu(self, inplace: bool = False) -> "_Symbol":
        result = self.node("Relu", self)
        if inplace:
            self.name = result.name
        return result

    def silu(self, inplace: bool = False) -> "_Symbol":
        return _refuse("silu_") if inplace else self * self.node("Sigmoid", self)

    def long(self) -> "_Symbol":
        from onnx import TensorProto

        return self.node("Cast", self, to=TensorProto.INT64)

    def squeeze(self, dim: int) -> "_Symbol":
        return self.node("Squeeze", self, [dim])

    def embedding(self, table: Tensor, max_norm: float | None, **for_training: Any) -> "_Symbol":
        return _refuse("max_norm") if max_norm else self.node("Gather", table, self)

    def square(self) -> "_Symbol":
        return self * self

    def clamp(self, min: float = -torch.inf, max: float = torch.inf) -> "_Symbol":
        return self.node("Clip", self, min, max)

    def sum(self, dim: int, keepdim: bool = False) -> "_Symbol":
        return self.node("ReduceSum", self, [dim], keepdims=int(keepdim))

    def mean(self, dim: int, keepdim: bool = False) -> "_Symbol":
        return self.node("ReduceMean", self, axes=[dim], keepdims=int(keepdim))

    def norm(self, *, dim: int, keepdim: bool = False) -> "_Symbol":
        return self.square().sum(dim, keepdim).sqrt()

    def normalize(self, p: float, dim: int, eps: float, out: None) -> "_Symbol":
        if p != 2:
            _refuse(f"normalize(p={p})")
        return self / self.norm(dim=dim, keepdim=True).clamp(min=eps)

    def __getitem__(self, index: Any) -> "_Symbol":
        if index == (slice(None), None):
            return self.node("Unsqueeze", self, [1])
        return self._columns(*_span(index))

    def __setitem__(self, index: Any, value: "_Symbol") -> None:
        start, stop = _span(index)
        self.name = _cat([self._columns(0, start), value, self._columns(stop, _END)], -1).name

    def _columns(self, start: int, stop: int) -> "_Symbol":
        return self.node("Slice", self, [start], [stop], [-1])


def _cat(tensors: Sequence[Any], dim: int = 0) -> _Symbol:
    symbol = next(each for each in tensors if isinstance(each, _Symbol))
    return symbol.node("Concat", *tensors, axis=dim)


def _span(index: Any) -> tuple[int, int]:
    """The ends of an index `[..., start:stop]`."""
    match index:
        case (first, slice(start=start, stop=stop, step=None)) if first is ...:
            return start or 0, _END if stop is None else stop
    _refuse(f"the index {index}")

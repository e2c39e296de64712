"""An array that records what NumPy is asked to do with it, as ONNX nodes.

So a policy is exported by running its own code. Each array carries an example, a batch of one,
from which NumPy works out every shape and type. The first axis must always stay the batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partialmethod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Node:
    op: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


@dataclass
class Tape:
    inputs: list["Traced"] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)

    def input(self, name: str, example: NDArray[Any]) -> "Traced":
        self.inputs.append(Traced(self, name, example))
        return self.inputs[-1]

    def add(self, op: str, example: Any, *operands: Any, **attributes: Any) -> "Traced":
        """The result of a node, whose operands are traced arrays or constants."""
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(Node(op, list(map(self._name, operands)), name, attributes))
        return Traced(self, name, example)

    def _name(self, operand: Any) -> str:
        if isinstance(operand, Traced):
            return operand.name
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(operand)
        return name


class Traced(NDArrayOperatorsMixin):
    def __init__(self, tape: Tape, name: str, example: NDArray[Any]) -> None:
        self.tape, self.name, self.example = tape, name, example
        self.shape, self.dtype, self.size = example.shape, example.dtype, example.size

    def __len__(self) -> int:
        return 1

    def __array_namespace__(self) -> Any:
        return _NUMPY

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Traced":
        examples = list(map(_example, operands))
        result = ufunc(*examples)
        dtype = np.result_type(*examples, result)
        return self.tape.add(_UFUNCS[ufunc], result, *(_cast(each, dtype) for each in operands))

    def __array_function__(self, function: Any, types: Any, given: Any, named: Any) -> "Traced":
        return _FUNCTIONS[function](*given, **named)

    def astype(self, dtype: DTypeLike) -> "Traced":
        if self.dtype == dtype:
            return self
        return self.tape.add("Cast", self.example.astype(dtype), self, to=np.dtype(dtype))

    def reshape(self, *shape: Any) -> "Traced":
        result = self.example.reshape(*shape)
        if result.shape == self.shape:
            return self
        return self.tape.add("Reshape", result, self, [0, *result.shape[1:]])  # 0 keeps the batch

    def rearranged(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Traced":
        """Any indexing or transposing, by seeing where it takes each entry."""
        places = change(np.arange(self.size, dtype=np.int32).reshape(self.shape))
        if np.array_equal(places.ravel(), np.arange(self.size)):
            return self.reshape(places.shape)
        return self.tape.add("Gather", change(self.example), self.reshape(1, -1), places[0], axis=1)

    def __getitem__(self, key: Any) -> "Traced":
        return self.rearranged(lambda array: array[key])

    def __setitem__(self, key: tuple[slice, int], column: "Traced") -> None:
        self.name = _where(np.arange(self.shape[1]) == key[1], column[:, None], self).name

    def swapaxes(self, *axes: int) -> "Traced":
        return self.rearranged(lambda array: array.swapaxes(*axes))

    def _reduced(self, method: str, axis: Any, keepdims: bool = False) -> "Traced":
        result = getattr(self.example, method)(axis=axis, keepdims=keepdims)
        operand, axes = self.astype(result.dtype), np.ravel(axis).tolist()
        if method == "sum":  # which alone takes its axes as an operand
            return self.tape.add("ReduceSum", result, operand, axes, keepdims=keepdims)
        op = f"Reduce{method.title()}"
        return self.tape.add(op, result, operand, axes=axes, keepdims=keepdims)

    sum = partialmethod(_reduced, "sum")
    max = partialmethod(_reduced, "max")
    mean = partialmethod(_reduced, "mean")

    def argmax(self, axis: int) -> "Traced":
        return self.tape.add("ArgMax", self.example.argmax(axis), self, axis=axis, keepdims=False)


def _example(operand: Any) -> Any:
    return operand.example if isinstance(operand, Traced) else operand


def _cast(operand: Any, dtype: DTypeLike) -> Any:
    return operand.astype(dtype) if isinstance(operand, Traced) else np.asarray(operand, dtype)


def _where(condition: Any, first: Any, second: Any) -> Traced:
    operands = condition, first, second
    result = np.where(*map(_example, operands))
    tape = next(each.tape for each in operands if isinstance(each, Traced))
    return tape.add("Where", result, condition, *(_cast(x, result.dtype) for x in (first, second)))


def _concatenate(parts: Sequence[Traced], axis: int = 1) -> Traced:
    result = np.concatenate([part.example for part in parts], axis)
    filled = [part.astype(result.dtype) for part in parts if part.size]
    return parts[0].tape.add("Concat", result, *filled, axis=axis)


def _filled(like: Traced, value: int) -> Traced:
    shape = like.tape.add("Shape", np.array(like.shape), like)
    result = np.full_like(like.example, value)
    return like.tape.add("Expand", result, np.array(value, like.dtype), shape)


def take(table: NDArray[Any], places: Traced) -> Any:
    """`table[places]`, which NumPy would not hand over to a traced index."""
    return places.tape.add("Gather", table[places.example], table, places)


_NUMPY = SimpleNamespace(**vars(np) | {"take": take})
_UFUNCS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.negative: "Neg",
    np.minimum: "Min",
    np.maximum: "Max",
    np.equal: "Equal",
    np.less: "Less",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.exp: "Exp",
    np.sqrt: "Sqrt",
    np.tanh: "Tanh",
    np.rint: "Round",
}
_FUNCTIONS: dict[Any, Callable[..., Traced]] = {
    np.where: _where,
    np.concatenate: _concatenate,
    np.hstack: _concatenate,
    np.zeros_like: lambda x: _filled(x, 0),
    np.ones_like: lambda x: _filled(x, 1),
    np.moveaxis: lambda x, *axes: x.rearranged(lambda array: np.moveaxis(array, *axes)),
    np.searchsorted: lambda edges, x: (x[..., None] > edges).sum(axis=-1),
    np.cumsum: lambda x, axis: x.tape.add("CumSum", x.example.cumsum(axis), x, axis),
    np.sort: lambda x: x.tape.add("TopK", np.sort(x.example), x, x.shape[-1:], largest=False),
}

"""A traced tensor, with the few operations that all others are written in."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick._torch import layout
from rollick._torch.graph import Dims, Graph, Node, Op
from rollick._torch.layout import Addresses

Operand: TypeAlias = "Value | float | NDArray[Any]"
Axis: TypeAlias = int | Sequence[int] | None
"""None, or no axes, means all."""


class Value:
    """Holds the address of each element. So a view, a permutation or a join only moves addresses,
    and no number is copied until an operation needs its operand in some order."""

    __array_ufunc__ = None

    def __init__(
        self, graph: Graph, addresses: Addresses, known: NDArray[Any] | None = None
    ) -> None:
        self.graph, self.addresses = graph, np.asarray(addresses)
        self.known = known
        """Its numbers, if they are the same in every call."""

    @classmethod
    def of(cls, graph: Graph, x: Operand) -> Value:
        if isinstance(x, Value):
            return x
        known = np.asarray(x)
        if not known.any():
            return cls(graph, np.zeros(known.shape, np.int64), known)
        if (known == known.flat[0]).all():
            return cls(graph, np.full(known.shape, graph.constant(known.flat[:1]).start), known)
        return cls(graph, graph.constant(known).addresses.reshape(known.shape), known)

    @property
    def shape(self) -> Dims:
        return self.addresses.shape

    @property
    def ndim(self) -> int:
        return self.addresses.ndim

    @property
    def is_batched(self) -> bool:
        return any(node.is_batched for node in self.sources())

    @property
    def has_gradient(self) -> bool:
        return any(node.has_gradient for node in self.sources())

    def node(self, is_batched: bool = False) -> Node:
        """A node with its elements, in its shape."""
        return layout.gather(self.graph, self.addresses, is_batched)

    def lift(self, x: Operand) -> Value:
        return Value.of(self.graph, x)

    def record(self, op: Op, inputs: Sequence[Node], dims: Sequence[int]) -> Value:
        return Value(self.graph, self.graph.add(op, inputs, dims).addresses)

    def move(self, function: Callable[..., Addresses], *arguments: Any, **keywords: Any) -> Value:
        """The result of a NumPy function that only rearranges."""
        return Value(self.graph, function(self.addresses, *arguments, **keywords))

    def __getitem__(self, index: Any) -> Value:
        return Value(self.graph, self.addresses[index])

    def reshape(self, *shape: int) -> Value:
        return self.move(np.reshape, shape)

    def moveaxis(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Value:
        return self.move(np.moveaxis, source, destination)

    @property
    def mT(self) -> Value:
        return self.moveaxis(-1, -2)

    def detach(self) -> Value:
        addresses = self.addresses
        for node in self.sources():
            if node.has_gradient:
                offset = self.graph.add("stop_gradient", [node]).start - node.start
                is_own = (node.start <= addresses) & (addresses < node.start + node.size)
                addresses = addresses + offset * is_own
        return Value(self.graph, addresses, self.known)

    def elementwise(self, op: Op, *operands: Operand) -> Value:
        """Works in the order in which some operand lies already."""
        values = [self.lift(x) for x in operands]
        is_batched = any(x.is_batched for x in values)
        arrays = np.broadcast_arrays(*(x.addresses for x in values))
        if not arrays[0].size:
            return Value(self.graph, arrays[0])

        order, dims = np.arange(arrays[0].size), (arrays[0].size,)
        for array in arrays:
            node = layout.whole_node(self.graph, array)
            if node and node.is_batched == is_batched:
                order, dims = np.argsort(array, None), node.dims  # type: ignore[assignment]
                break

        inputs = [x.ravel()[order].reshape(dims) for x in arrays]
        node = self.graph.add(op, [layout.gather(self.graph, x, is_batched) for x in inputs])
        return Value(self.graph, node.start + np.argsort(order).reshape(arrays[0].shape))

    def unary(self, name: str) -> Value:
        return self.elementwise({"unary": name}, self)

    def binary(self, name: str, a: Operand, b: Operand) -> Value:
        return self.elementwise({"binary": name}, a, b)

    def where(self, then: Operand, otherwise: Operand) -> Value:
        """`then` where this is not zero."""
        return self.elementwise("select", self, then, otherwise)

    def __neg__(self) -> Value:
        return self.unary("neg")

    def __abs__(self) -> Value:
        return self.unary("abs")

    def __add__(self, other: Operand) -> Value:
        return self if _is(other, 0) else self.binary("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self if _is(other, 0) else self.binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.binary("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self if _is(other, 1) else self.binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self if _is(other, 1) else self.binary("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.binary("div", other, self)

    def __lt__(self, other: Operand) -> Value:  # type: ignore[misc]
        return self.binary("less", self, other)

    def __gt__(self, other: Operand) -> Value:  # type: ignore[misc]
        return self.binary("less", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def equals(self, other: Operand) -> Value:
        return self.binary("equal", self, other)

    def at_least(self, bound: Operand) -> Value:
        """On a tie the gradient is this one's."""
        return self.binary("max", self, bound)

    def at_most(self, bound: Operand) -> Value:
        return self.binary("min", self, bound)

    def exp(self) -> Value:
        return self.unary("exp")

    def log(self) -> Value:
        return self.unary("log")

    def sqrt(self) -> Value:
        return self.unary("sqrt")

    def one_hot(self, count: int) -> Value:
        return self[..., None].equals(np.arange(count))

    def axes(self, axis: Axis) -> list[int]:
        listed = [axis] if isinstance(axis, int) else axis or range(self.ndim)
        return sorted(own % self.ndim for own in listed) if self.ndim else []

    def count(self, axis: Axis) -> int:
        return math.prod(self.shape[own] for own in self.axes(axis))

    def reduce(self, reduction: str, axis: Axis) -> Value:
        """Leaves the axes, with length 1."""
        axes, length = self.axes(axis), self.count(axis)
        shape = [1 if own in axes else n for own, n in enumerate(self.shape)]
        if length == 1:
            return self.lift(np.zeros(shape)) if reduction == "arg_max" else self

        rows, restore = self.moveaxis(axes, range(-len(axes), 0)).reshape(-1, length).sorted_rows()
        if reduction != "arg_max":
            rows = rows[:, np.argsort(rows.addresses[0], kind="stable")]

        # The engine reduces a middle axis as well, which may spare a copy.
        inner = int(rows.addresses[0, 1] - rows.addresses[0, 0])
        inner = inner if inner > 0 and rows.shape[0] % inner == 0 else 1
        blocks = rows.reshape(-1, inner, length).mT
        result = self.record(
            {"reduce": [reduction, 1]}, [blocks.node()], (blocks.shape[0], 1, inner)
        )
        result = result.reshape(-1)[restore].reshape(*shape)
        return result.detach() if reduction == "arg_max" else result

    def sum(self, axis: Axis) -> Value:
        return self.reduce("sum", axis)

    def mean(self, axis: Axis) -> Value:
        return self.sum(axis) / self.count(axis)

    def sorted_rows(self) -> tuple[Value, NDArray[np.intp]]:
        """A matrix's rows in the order in which they lie, and the index that undoes that."""
        order = np.argsort(self.addresses[:, 0], kind="stable")
        return self[order], np.argsort(order)

    def sources(self) -> list[Node]:
        """The nodes that hold its elements."""
        owners = np.unique(self.graph.owners(self.addresses))
        return [self.graph.nodes[owner] for owner in owners if owner >= 0]


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    return Value(parts[0].graph, np.concatenate([part.addresses for part in parts], axis))


def _is(x: Operand, number: int) -> bool:
    return isinstance(x, int | float) and x == number

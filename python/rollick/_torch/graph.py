"""The engine's graph as it is being written. It is stored as `rollick_graph::Function`."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick._torch.refusal import Site

Dims: TypeAlias = tuple[int, ...]
Op: TypeAlias = str | dict[str, Any]

WITHOUT_GRADIENT = ("stop_gradient", {"binary": "less"}, {"binary": "equal"}, {"unary": "round"})


@dataclass(eq=False)
class Node:
    """An argument, or an operation on earlier nodes."""

    op: Op
    inputs: tuple[Node, ...] = field(repr=False)
    dims: Dims
    is_batched: bool
    """Whether each row has a value of its own."""
    has_gradient: bool
    start: int
    """The address of its first element. No two elements of a graph share one, and 0 is zero."""
    site: Site | None

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def addresses(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.start + self.size).reshape(self.dims)


class Graph:
    """Equal operations on equal nodes are recorded once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.site: Site | None = None
        """The user's line that is being recorded."""
        self._arguments: dict[Node, str] = {}
        self._known: dict[object, Node] = {}

    def argument(self, name: str, dims: Dims, is_batched: bool, has_gradient: bool) -> Node:
        node = self._append("argument", (), dims, is_batched, has_gradient)
        self._arguments[node] = name
        return node

    def constant(self, values: NDArray[Any]) -> Node:
        bits = np.asarray(values, np.float32).ravel().view(np.uint32)
        return self.add({"constant": bits.tolist()}, [], bits.shape)

    def add(self, op: Op, inputs: Sequence[Node], dims: Sequence[int] | None = None) -> Node:
        """By default the result has the shape of the first input."""
        dims = inputs[0].dims if dims is None else tuple(map(int, dims))
        key = (json.dumps(op), *inputs, dims)
        if key not in self._known:
            is_batched = op == "repeat" or any(x.is_batched for x in inputs)
            has_gradient = op not in WITHOUT_GRADIENT and any(x.has_gradient for x in inputs)
            self._known[key] = self._append(op, tuple(inputs), dims, is_batched, has_gradient)
        return self._known[key]

    def reshape(self, node: Node, *dims: int) -> Node:
        node = node.inputs[0] if node.op == "reshape" else node
        return node if node.dims == dims else self.add("reshape", [node], dims)

    def owners(self, addresses: NDArray[np.int64]) -> NDArray[np.intp]:
        """The position in `nodes` of each address's node, or -1 for zero."""
        return np.searchsorted([node.start for node in self.nodes], addresses, "right") - 1

    def needed_for(self, outputs: Sequence[Node]) -> list[Node]:
        """The operations that the outputs depend on, in order."""
        return [node for node in self._ancestors(outputs) if node not in self._arguments]

    def arguments_of(self, outputs: Sequence[Node]) -> list[Node]:
        return [node for node in self._ancestors(outputs) if node in self._arguments]

    def names_read_by(self, outputs: Sequence[Node]) -> set[str]:
        return {self._arguments[node] for node in self.arguments_of(outputs)}

    def to_json(self, outputs: Sequence[Node]) -> str:
        """It takes every parameter, and the inputs that it reads."""
        inputs = [node for node in self.arguments_of(outputs) if node.is_batched]
        parameters = [node for node in self._arguments if not node.is_batched]
        operations = self.needed_for(outputs)
        ids = {node: number for number, node in enumerate([*inputs, *parameters, *operations])}

        signature = {
            kind: [{"name": self._arguments[node], "dims": node.dims} for node in nodes]
            for kind, nodes in (("inputs", inputs), ("parameters", parameters))
        }
        nodes = [
            {"op": node.op, "inputs": [ids[x] for x in node.inputs], "dims": node.dims}
            for node in operations
        ]
        function = {"signature": signature, "nodes": nodes, "outputs": [ids[x] for x in outputs]}
        return json.dumps({"version": 1} | function, separators=(",", ":"))

    def _ancestors(self, outputs: Sequence[Node]) -> list[Node]:
        needed = set(outputs)
        for node in reversed(self.nodes):
            needed.update(node.inputs if node in needed else ())
        return [node for node in self.nodes if node in needed]

    def _append(
        self, op: Op, inputs: tuple[Node, ...], dims: Dims, is_batched: bool, has_gradient: bool
    ) -> Node:
        start = self.nodes[-1].start + self.nodes[-1].size if self.nodes else 1
        self.nodes.append(Node(op, inputs, dims, is_batched, has_gradient, start, self.site))
        return self.nodes[-1]

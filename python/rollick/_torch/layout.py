"""Puts elements that lie anywhere in a graph into one node, with as few copies as it can."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick._torch.graph import Graph, Node

Addresses: TypeAlias = NDArray[np.int64]
Axes: TypeAlias = list[tuple[int, int]]
"""The length and stride of each axis."""

LONG_LIST = 1 << 12
"""A list of more positions than this would swell the stored graph."""


def gather(graph: Graph, addresses: Addresses, is_batched: bool) -> Node:
    """A node with these elements, in this shape."""
    owners = graph.owners(addresses)
    sources = np.unique(owners[owners >= 0])
    if len(sources) > 1:
        return gather(graph, _joined(graph, addresses, owners), is_batched)

    if len(sources):
        node = graph.nodes[sources[0]]
        positions = np.where(addresses, addresses - node.start, node.size).ravel()
    else:
        node, positions = graph.constant(np.zeros(1)), np.zeros(addresses.size, np.int64)

    axes = _strided(positions) if positions.max() < node.size else None
    if axes is None:
        node, axes = _take(graph, node, positions), [(positions.size, 1)]
    else:
        node = _select(graph, node, int(positions[0]), [axis for axis in axes if axis[1]])
    return graph.reshape(_broadcast(graph, node, axes, is_batched), *addresses.shape)


def whole_node(graph: Graph, addresses: Addresses) -> Node | None:
    """The node that has just these elements, in any order."""
    first = addresses.min()
    node = graph.nodes[int(graph.owners(first))]
    is_whole = (first, addresses.size) == (node.start, node.size)
    return node if is_whole and (np.sort(addresses, None) == node.addresses.ravel()).all() else None


def is_in_order(addresses: Addresses) -> bool:
    return bool((np.diff(addresses.ravel()) == 1).all())


def _joined(graph: Graph, addresses: Addresses, owners: NDArray[np.intp]) -> Addresses:
    """The addresses that elements of several nodes have once they are in one."""
    widths = (math.prod(owners.shape[axis:]) for axis in reversed(range(owners.ndim)))
    width = next(n for n in widths if (owners.reshape(-1, n) == owners.flat[:n]).all())
    table, pattern = addresses.reshape(-1, width), owners.flat[:width]

    sources = list(dict.fromkeys(pattern.tolist()))
    columns = [np.flatnonzero(pattern == source) for source in sources]
    is_batched = any(graph.nodes[source].is_batched for source in sources if source >= 0)
    parts = [gather(graph, table[:, own], is_batched) for own in columns]

    joined = graph.add("concat", parts, table.shape).addresses
    return joined[:, np.argsort(np.concatenate(columns))].reshape(addresses.shape)


def _strided(positions: Addresses) -> Axes | None:
    """The axes of a strided view that visits the positions in order, if there is one."""
    axes: Axes = []
    while positions.size > 1:
        steps = np.diff(positions)
        length = int(np.argmax(np.append(steps != steps[0], True))) + 1
        if positions.size % length or (np.diff(positions.reshape(-1, length)) != steps[0]).any():
            return None
        axes.insert(0, (length, int(steps[0])))
        positions = positions[::length]
    return axes


def _select(graph: Graph, node: Node, first: int, axes: Axes) -> Node:
    """A strided view that repeats no axis."""
    positions = np.array([first])
    for length, stride in axes:
        positions = np.add.outer(positions, stride * np.arange(length)).ravel()

    if positions.size == node.size and is_in_order(positions):
        return node
    if positions.size > LONG_LIST and is_in_order(positions):
        return graph.add({"slice": first}, [graph.reshape(node, node.size)], positions.shape)
    is_transposed = min((stride for _, stride in axes), default=0) > 0 and first == 0
    if (
        positions.size == node.size > LONG_LIST
        and is_transposed
        and is_in_order(np.sort(positions))
    ):
        return _transposed(graph, node, axes)
    return _take(graph, node, positions)


def _transposed(graph: Graph, node: Node, axes: Axes) -> Node:
    """Moves each axis to the front, from the last to the first, where it is not in place yet."""
    order = sorted(axes, key=lambda axis: -axis[1])
    for count in reversed(range(len(axes))):
        at = order.index(axes[count])
        if [axis for axis in order if axis in axes[count:]] == axes[count:] and count:
            continue
        outer, length = math.prod(n for n, _ in order[:at]), order[at][0]
        inner = node.size // (outer * length)
        if outer > 1:
            blocks = graph.reshape(node, outer, length, inner)
            node = graph.add("swap_axes", [blocks], (length, outer, inner))
        order.insert(0, order.pop(at))
    return node


def _take(graph: Graph, node: Node, positions: Addresses) -> Node:
    return graph.add({"take": positions.tolist()}, [node], positions.shape)


def _broadcast(graph: Graph, node: Node, axes: Axes, is_batched: bool) -> Node:
    """Adds the axes that have no stride, and the batch."""
    repeats = is_batched and not node.is_batched
    leading = axes[0][0] if repeats and axes and not axes[0][1] else 1

    inner = 1
    for length, stride in reversed(axes[leading > 1 :]):
        if not stride:
            outer = node.size // inner
            node = graph.reshape(node, outer, 1, inner)
            node = graph.add({"expand": 1}, [node], (outer, length, inner))
        inner *= length

    if not repeats:
        return node
    block = (inner,) if inner > 1 else ()
    return graph.add("repeat", [graph.reshape(node, *block)], (leading, *block))

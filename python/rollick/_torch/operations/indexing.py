"""Reading and writing by index. An index that is computed from a row costs a pass over its axis"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rollick._torch.operations.products import matmul
from rollick._torch.operations.table import Call, entry
from rollick._torch.refusal import RefusalError
from rollick._torch.value import Operand, Value

entry("embedding")(
    lambda table, index, padding=-1, *_: _look_up(_frozen_row(table, padding), index)
)


@entry("index_select")
def index_select(x: Value, dim: int, index: Value) -> Value:
    return _look_up(x.moveaxis(dim, 0), index, flat=True).moveaxis(0, dim)


@entry("index", takes_call=True)
def index(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    if all(own is None or own.known is not None for own in indices):
        return Value(x.graph, call.function(torch.tensor(x.addresses), call.arguments[1]).numpy())

    table, position, axis = _flattened(call, x, indices)
    found = _look_up(table, position)
    return found.moveaxis(range(position.ndim), range(axis, axis + position.ndim))


@entry("index_put", takes_call=True)
def index_put(
    call: Call,
    x: Value,
    indices: Sequence[Value | None],
    values: Value,
    adds: bool = False,
) -> Value:
    if all(own is None or own.known is not None for own in indices):
        places = torch.arange(x.addresses.size).reshape(x.shape)
        position = torch.ops.aten.index(places, call.arguments[1]).numpy()
        values = values.move(np.broadcast_to, position.shape).reshape(-1, 1)
        return _write(x.reshape(-1, 1), x.lift(position.ravel()), values, adds)

    *others, mask = indices
    is_by_mask = not any(others) and call.arguments[1][-1].dtype == torch.bool
    if mask and is_by_mask and values.addresses.size == 1:
        mask = mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim - len(others)))
        return mask.where(values + (x if adds else 0), x)

    table, position, axis = _flattened(call, x, indices)
    rest = table.shape[1:]
    values = values.move(np.broadcast_to, (*rest[:axis], *position.shape, *rest[axis:]))
    values = values.moveaxis(range(axis, axis + position.ndim), range(position.ndim))
    written = _write(table, position.reshape(-1), values, adds)

    axes = [axis for axis, own in enumerate(indices) if own]
    return written.reshape(*(x.shape[n] for n in axes), *rest).moveaxis(range(len(axes)), axes)


@entry("index_add")
def index_add(x: Value, dim: int, index: Value, values: Value, alpha: float = 1) -> Value:
    return _write(x.moveaxis(dim, 0), index, values.moveaxis(dim, 0) * alpha, True).moveaxis(0, dim)


@entry("gather")
def gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    x = x[_corner(index, dim)]
    if index.known is not None:
        return x.move(np.take_along_axis, index.known, dim)
    candidates = x.moveaxis(dim, -1).move(np.expand_dims, dim % x.ndim)
    return index.one_hot(x.shape[dim]).where(candidates, 0).sum(-1)


@entry("scatter scatter_add scatter_reduce", takes_call=True)
def scatter(
    call: Call,
    x: Value,
    dim: int,
    index: Value,
    source: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value | None:
    reduce = "sum" if call.name == "scatter_add" or reduce == "add" else reduce
    source, corner = x.lift(source), _corner(index, dim)
    source = (
        source[_corner(index, None)] if source.ndim else source.move(np.broadcast_to, index.shape)
    )

    # Along `dim` lie the places, and along the last axis what may go to each.
    old = x[corner]
    hits = index.one_hot(x.shape[dim]).move(np.swapaxes, dim % x.ndim, -1)
    offered = source[..., None].move(np.swapaxes, dim % x.ndim, -1)
    count, keeps_old = hits.sum(-1)[..., 0], include_self and reduce is not None
    if reduce in (None, "sum", "mean"):
        new = hits.where(offered, 0).sum(-1)[..., 0] + (old if keeps_old else 0)
        new = new if reduce == "sum" else new / (count + int(keeps_old)).at_least(1)
    elif reduce in ("amax", "amin"):
        sign = 1 if reduce == "amax" else -1
        new = hits.where(offered * sign, -math.inf).reduce("max", -1)[..., 0]
        new = (new.at_least(old * sign) if keeps_old else new) * sign
    else:
        return None

    addresses = x.addresses.copy()
    addresses[corner] = count.where(new, old).addresses
    return Value(x.graph, addresses)


@entry("index_copy")
def index_copy(x: Value, dim: int, index: Value, values: Value) -> Value:
    return _write(x.moveaxis(dim, 0), index, values.moveaxis(dim, 0), False).moveaxis(0, dim)


@entry("bucketize")
def bucketize(x: Value, boundaries: Value, right: bool = False, **_: Any) -> Value:
    x = x[..., None]
    return (1 - (x < boundaries) if right else x > boundaries).sum(-1)


@entry("searchsorted")
def searchsorted(boundaries: Value, x: Operand, **options: Any) -> Value | None:
    is_right = options.get("right", False) or options.get("side") == "right"
    if options.get("sorter"):
        return None
    return bucketize(boundaries.lift(x), boundaries[..., None, :], is_right)


def _look_up(table: Value, index: Value, flat: bool = False) -> Value:
    """`table[index]`"""
    shape = (*((index.addresses.size,) if flat else index.shape), *table.shape[1:])
    if index.known is not None:
        return table[index.known].reshape(*shape)
    rows = table.reshape(table.shape[0], -1)
    return matmul(index.reshape(-1).one_hot(table.shape[0]), rows).reshape(*shape)


def _write(table: Value, index: Value, values: Value, adds: bool) -> Value:
    """`table[index] = values`, or `+=`. As in PyTorch, only adding may repeat an index."""
    rows = table.reshape(table.shape[0], -1)
    values = values.reshape(-1, rows.shape[1])
    if index.known is not None and (not adds or len(np.unique(index.known)) == index.known.size):
        addresses = rows.addresses.copy()
        addresses[index.known] = (values + rows[index.known] if adds else values).addresses
        return Value(table.graph, addresses).reshape(*table.shape)

    hits = index.reshape(-1).one_hot(table.shape[0]).mT
    total, count = matmul(hits, values), hits.sum(1)
    return (rows + total if adds else count.where(total / count.at_least(1), rows)).reshape(
        *table.shape
    )


def _flattened(call: Call, x: Value, indices: Sequence[Value | None]) -> tuple[Value, Value, int]:
    """The indexed axes as one first axis, the positions along it, and their axis in a result."""
    if any(own is not None and own.dtype == torch.bool for own in call.arguments[1]):
        raise RefusalError(
            "picks by a mask, so the size of its result depends on values; keep every element, "
            "and use torch.where or masked_fill"
        )

    axes, position = [axis for axis, own in enumerate(indices) if own], x.lift(0)
    for axis, own in enumerate(indices):
        if own:
            position = position * x.shape[axis] + own + (own < 0) * x.shape[axis]

    table = x.moveaxis(axes, range(len(axes)))
    are_adjacent = axes[-1] - axes[0] < len(axes)
    return table.reshape(-1, *table.shape[len(axes) :]), position, axes[0] if are_adjacent else 0


def _corner(index: Value, dim: int | None) -> tuple[slice, ...]:
    """The part of a tensor that an index reaches."""
    whole = None if dim is None else dim % index.ndim
    return tuple(slice(None if axis == whole else n) for axis, n in enumerate(index.shape))


def _frozen_row(table: Value, row: int) -> Value:
    if row < 0:
        return table
    return table.lift(np.arange(table.shape[0])[:, None] == row).where(table.detach(), table)

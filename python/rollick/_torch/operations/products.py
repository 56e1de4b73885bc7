"""Matrix products, which `linear`, `einsum`, attention and recurrent layers come down to"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rollick._torch.layout import is_in_order
from rollick._torch.operations.table import entry
from rollick._torch.value import Value

entry("mv")(lambda a, b: matmul(a, b[:, None]))
entry("addmv")(lambda c, a, b, **factors: addmm(c[:, None], a, b[:, None], **factors))
entry("dot vdot")(lambda a, b: (a * b).sum(0))


@entry("mm bmm")
def matmul(a: Value, b: Value) -> Value:
    """Leading axes broadcast."""
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (
        x.move(np.broadcast_to, leading + x.shape[-2:]).reshape(-1, *x.shape[-2:]) for x in (a, b)
    )

    if a.is_batched and _is_weight(b):
        product = linear(a, b[0].mT)
    elif b.is_batched and _is_weight(a):
        product = linear(b.mT, a[0]).mT
    else:
        product = _of_two_per_row(a, b)
    return product.reshape(*leading, *product.shape[-2:])


def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    """`x Wᵀ + b`, for an `x` of each row, and a weight and bias that all share."""
    rows, restore = x.reshape(-1, x.shape[-1]).sorted_rows()
    rows = rows[0] if rows.shape[0] == 1 else rows
    inputs = [each.node() for each in (rows, weight, bias) if each]
    result = x.record("linear", inputs, (*rows.shape[:-1], weight.shape[0]))
    return result.reshape(-1, weight.shape[0])[restore].reshape(*x.shape[:-1], -1)


@entry("addmm baddbmm")
def addmm(c: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    is_layer = (beta, alpha, b.ndim, c.shape) == (1, 1, 2, b.shape[1:])
    if is_layer and a.is_batched and not (b.is_batched or c.is_batched):
        return linear(a, b.mT, c)
    return matmul(a, b) * alpha + (c * beta if beta else 0)


@entry("_trilinear")
def bilinear(a: Value, weight: Value, b: Value, *axes: Sequence[int] | int) -> Value | None:
    if axes[:4] != ([1, 3], [0], [1, 2], [2, 3]):
        return None
    by_b = matmul(b, weight.reshape(-1, b.shape[1]).mT).reshape(-1, *weight.shape[:2])
    return (by_b * a[:, None]).sum(-1)


def _is_weight(matrices: Value) -> bool:
    """Whether every row and every group has the same matrix."""
    return not matrices.is_batched and (matrices.addresses == matrices.addresses[0]).all()


def _of_two_per_row(a: Value, b: Value) -> Value:
    is_batched = a.is_batched or b.is_batched
    flags = [not is_in_order(x.addresses) and is_in_order(x.mT.addresses) for x in (a, b)]
    inputs = [(x.mT if flag else x).node(is_batched) for x, flag in zip((a, b), flags, strict=True)]
    return a.record({"mat_mul": flags}, inputs, (*a.shape[:2], b.shape[2]))

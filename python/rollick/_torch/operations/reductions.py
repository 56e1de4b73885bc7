"""Sums, extremes, statistics and sorting, along any axes but the batch's"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rollick._torch.operations.elementwise import LARGEST, logaddexp, power, root, truth
from rollick._torch.operations.products import matmul
from rollick._torch.operations.table import entry
from rollick._torch.value import Axis, Value, concatenate

entry("sum")(lambda x, dim=None, keepdim=False, **_: x.sum(dim))
entry("mean")(lambda x, dim=None, keepdim=False, **_: x.mean(dim))
entry("amax")(lambda x, dim=None, keepdim=False: x.reduce("max", dim))
entry("amin")(lambda x, dim=None, keepdim=False: -(-x).reduce("max", dim))
entry("argmax")(lambda x, dim=None, keepdim=False: x.reduce("arg_max", dim))
entry("argmin")(lambda x, dim=None, keepdim=False: (-x).reduce("arg_max", dim))
entry("any")(lambda x, dim=None, keepdim=False: truth(x).reduce("max", dim))
entry("all")(lambda x, dim=None, keepdim=False: 1 - x.equals(0).reduce("max", dim))
entry("count_nonzero")(lambda x, dim=None: truth(x).sum(dim))
entry("std")(lambda *arguments, **keywords: root(var(*arguments, **keywords)))
entry("var_mean")(lambda x, dim=None, **keywords: (var(x, dim, **keywords), x.mean(dim)))
entry("std_mean")(lambda x, dim=None, **keywords: (root(var(x, dim, **keywords)), x.mean(dim)))
entry("cummax")(lambda x, dim: _scan(x, dim, Value.at_least))
entry("cummin")(lambda x, dim: _scan(x, dim, Value.at_most))
entry("logcumsumexp")(lambda x, dim: _scan(x, dim, logaddexp))
entry("kthvalue")(lambda x, k, dim=-1, *_: [y[k - 1] for y in sort(x.moveaxis(dim, 0), 0)])
entry("_cdist_forward")(lambda a, b, p, _: norm(a[..., None, :] - b[..., None, :, :], p, -1))
entry("_euclidean_dist")(lambda a, b: norm(a[..., None, :] - b[..., None, :, :], 2, -1))


def first_largest(x: Value, dim: int) -> tuple[Value, Value]:
    """The value and index. On a tie, the gradient is all the first one's."""
    index = x.reduce("arg_max", dim)
    return index.equals(_positions(x, dim)).where(x, 0).sum(dim), index


@entry("max")
def largest(x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    return x.reduce("max", None) if dim is None else first_largest(x, dim)


@entry("min")
def smallest(x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return -(-x).reduce("max", None)
    value, index = first_largest(-x, dim)
    return -value, index


@entry("var")
def var(
    x: Value, dim: Axis = None, correction: float | None = None, keepdim: bool = False
) -> Value:
    error = x - x.mean(dim)
    return (error * error).sum(dim) / (x.count(dim) - (1 if correction is None else correction))


@entry("linalg_vector_norm norm")
def norm(x: Value, ord: float | None = 2, dim: Axis = None, *_: Any, **__: Any) -> Value:
    if ord is None or ord == 2:
        return root((x * x).sum(dim))
    if math.isinf(ord):
        return (abs(x) * np.sign(ord)).reduce("max", dim) * np.sign(ord)
    return power(power(abs(x), ord).sum(dim), 1 / ord) if ord else truth(x).sum(dim)


@entry("_softmax")
def softmax(x: Value, dim: int, *_: Any) -> Value:
    weights = (x - x.detach().reduce("max", dim)).exp()
    return weights * (1 / weights.sum(dim))


@entry("_safe_softmax")
def safe_softmax(x: Value, dim: int, *_: Any) -> Value:
    """Gives zeros where all is masked. Any other sum is at least 1."""
    weights = (x - _shift(x, dim)).exp()
    return weights * (1 / weights.sum(dim).at_least(0.5))


@entry("_log_softmax")
def log_softmax(x: Value, dim: int, *_: Any) -> Value:
    shifted = x - _shift(x, dim)
    return shifted - shifted.exp().sum(dim).log()


@entry("logsumexp")
def logsumexp(x: Value, dim: Axis, keepdim: bool = False) -> Value:
    return _shift(x, dim) + (x - _shift(x, dim)).exp().sum(dim).log()


@entry("cumsum")
def cumsum(x: Value, dim: int, **_: Any) -> Value:
    earlier = x.lift(np.tri(x.shape[dim]).T)
    return matmul(x.moveaxis(dim, -1)[..., None, :], earlier)[..., 0, :].moveaxis(-1, dim)


@entry("cumprod")
def cumprod(x: Value, dim: int, **_: Any) -> Value:
    return _scan(x, dim, operator.mul)


def _scan(x: Value, dim: int, join: Callable[[Value, Value], Value]) -> Value:
    """Each round doubles the elements that a result covers."""
    x, reach = x.moveaxis(dim, 0), 1
    while reach < x.shape[0]:
        x, reach = concatenate([x[:reach], join(x[reach:], x[:-reach])], 0), 2 * reach
    return x.moveaxis(0, dim)


@entry("prod")
def prod(x: Value, dim: int | None = None, keepdim: bool = False, **_: Any) -> Value:
    return cumprod(x.reshape(-1) if dim is None else x.moveaxis(dim, 0), 0)[-1]


@entry("sort")
def sort(x: Value, dim: int = -1, descending: bool = False, **_: Any) -> tuple[Value, Value]:
    return topk(x, x.shape[dim], dim, descending)


@entry("topk")
def topk(x: Value, k: int, dim: int = -1, largest: bool = True, *_: Any) -> tuple[Value, Value]:
    """An element's rank is the number of others that come before it. Ties keep their order."""
    x, length = x.moveaxis(dim, -1), x.shape[dim]
    own, others = x[..., None], x[..., None, :]
    is_before = others > own if largest else others < own
    rank = (is_before + others.equals(own) * np.tri(length, k=-1)).sum(-1)

    is_at = rank.equals(np.arange(k))
    value, index = (is_at.where(each, 0).sum(-2) for each in (own, np.arange(length)[:, None]))
    return value[..., 0, :].moveaxis(-1, dim), index[..., 0, :].moveaxis(-1, dim)


@entry("median")
def median(x: Value, dim: int | None = None, keepdim: bool = False) -> tuple[Value, ...]:
    x = x.reshape(-1) if dim is None else x.moveaxis(dim, 0)
    return tuple(each[(x.shape[0] - 1) // 2] for each in sort(x, 0))


def _shift(x: Value, dim: Axis) -> Value:
    """What keeps exponentials from overflowing. It is finite even where all is masked."""
    return x.detach().reduce("max", dim).at_least(-LARGEST)


def _positions(x: Value, dim: int) -> Value:
    shape = [n if axis == dim % x.ndim else 1 for axis, n in enumerate(x.shape)]
    return x.lift(np.arange(x.shape[dim]).reshape(shape))

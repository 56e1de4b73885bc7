"""Convolution, pooling and resizing, in one to three dimensions"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rollick._torch.operations.products import addmm, matmul
from rollick._torch.operations.reductions import first_largest
from rollick._torch.operations.table import Call, entry
from rollick._torch.value import Value, concatenate

Lengths: TypeAlias = Sequence[int]
"""One for each axis of an image, or one for all."""

FEW_IMAGES = 16
"""Up to so many images in a row get a convolution each."""


@entry("convolution")
def convolution(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Lengths,
    padding: Lengths,
    dilation: Lengths,
    is_transposed: bool,
    output_padding: Lengths,
    groups: int,
) -> Value:
    kernel = np.array(weight.shape[2:])
    step, before, gap = (np.resize(each, len(kernel)) for each in (stride, padding, dilation))
    after = before
    if is_transposed:
        x, weight = _spread(x, step), _turned(weight, groups)
        before, step = gap * (kernel - 1) - before, np.ones_like(step)
        after = before + output_padding
    x = _padded(x, before, after, 0)

    is_plain = groups == 1 and len(kernel) <= 2 and (gap == 1).all() and (step == step[0]).all()
    has_weights = x.is_batched and not weight.is_batched and not (bias and bias.is_batched)
    if is_plain and has_weights and x.shape[0] <= FEW_IMAGES:
        images = [_convolve(x[n], weight, bias, int(step[0])) for n in range(x.shape[0])]
        return concatenate(images, 0)

    # Each window becomes a row of a product, with its channels last.
    windows = _windows(x, kernel, step, gap)
    size = windows.shape[2 : x.ndim]
    rows = windows.reshape(x.shape[0], groups, -1, math.prod(size), kernel.prod()).moveaxis(2, -1)
    rows = rows.moveaxis(1, 0).reshape(groups, -1, math.prod(weight.shape[1:]))
    columns = weight.moveaxis(1, -1).reshape(groups, -1, rows.shape[-1]).mT
    if bias and groups == 1:
        result = addmm(bias, rows[0], columns[0])[None]
    else:
        result = matmul(rows, columns) + (bias.reshape(groups, 1, -1) if bias else 0)
    return result.moveaxis(0, 1).reshape(x.shape[0], *size, -1).moveaxis(-1, 1)


@entry("max_pool2d_with_indices max_pool3d_with_indices", takes_call=True)
def max_pool(
    call: Call,
    x: Value,
    kernel_size: Lengths,
    stride: Lengths = (),
    padding: Lengths = (0,),
    dilation: Lengths = (1,),
    ceil_mode: bool = False,
) -> Value:
    rank = 2 if "2d" in call.name else 3
    lengths = (kernel_size, stride or kernel_size, padding, dilation)
    kernel, step, border, gap = (np.resize(each, rank) for each in lengths)
    x, size = x.reshape(1, -1, *x.shape[-rank:]), call.result[0].shape[-rank:]

    is_square = rank == 2 and all(each[0] == each[1] for each in (kernel, step, border))
    if is_square and x.is_batched and (gap == 1).all() and not ceil_mode:
        window = {"kernel": int(kernel[0]), "stride": int(step[0]), "padding": int(border[0])}
        image = x[0].moveaxis(0, -1).node()
        return x.record({"pool": window}, [image, image], (*size, x.shape[1])).moveaxis(-1, 0)

    reach = (np.array(size) - 1) * step + gap * (kernel - 1) + 1
    x = _padded(x, border, reach - border - x.shape[2:], -np.inf)
    return first_largest(_windows(x, kernel, step, gap).reshape(-1, kernel.prod()), 1)[0]


@entry("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(x: Value, size: Lengths) -> Value:
    for axis in range(-1, -len(size) - 1, -1):
        edges = np.arange(size[axis] + 1) * x.shape[axis]
        first, last = edges[:-1] // size[axis], (edges[1:] - 1) // size[axis]
        taps = np.minimum(first[:, None] + np.arange((last - first).max() + 1), last[:, None])
        x = first_largest(x.moveaxis(axis, -1)[..., taps], -1)[0][..., 0].moveaxis(-1, axis)
    return x


@entry("avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d", takes_call=True)
@entry("upsample_nearest1d upsample_nearest2d upsample_nearest3d", takes_call=True)
@entry("_upsample_nearest_exact1d _upsample_nearest_exact2d", takes_call=True)
@entry("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", takes_call=True)
@entry("upsample_bicubic2d _upsample_bilinear2d_aa", takes_call=True)
def resample(call: Call, x: Value, *arguments: Any) -> Value:
    """Each is a matrix along each axis, which PyTorch's own results on unit steps reveal."""
    rank = next(n for n in (1, 2, 3) if f"{n}d" in call.name)
    image = x.shape[-rank:]

    for axis, length in enumerate(image):
        units = np.eye(length).reshape(
            1, length, *(length if n == axis else 1 for n in range(rank))
        )
        probes = torch.tensor(np.broadcast_to(units, (1, length, *image)))
        responses = call.function(probes, *arguments)[0].numpy()

        # The other axes scale these weights. Their share of the first result is divided out.
        matrix = np.moveaxis(responses, axis + 1, 0).reshape(
            -1, length, responses[0].size // responses.shape[axis + 1]
        )[..., 0]
        matrix = matrix / matrix[0].sum() if axis else matrix
        x = _weighted_taps(x.moveaxis(axis - rank, -1), matrix).moveaxis(-1, axis - rank)
    return x


def _weighted_taps(x: Value, matrix: NDArray[np.float64]) -> Value:
    """`x Mᵀ` for a sparse matrix."""
    taps = np.argsort(matrix == 0, 1, kind="stable")[:, : np.count_nonzero(matrix, 1).max()]
    weights, inputs = np.take_along_axis(matrix, taps, 1), x[..., taps]
    if np.allclose(weights, weights[0, 0], rtol=1e-9, atol=0):
        return inputs.sum(-1)[..., 0] * float(weights[0, 0])
    return (inputs * weights).sum(-1)[..., 0]


def _convolve(image: Value, weight: Value, bias: Value | None, stride: int) -> Value:
    """The engine's own convolution, which has channels last."""
    if image.ndim == 2:
        return _convolve(image[:, None], weight[:, :, None], bias, stride)[:, :, 0]

    size = [(n - k) // stride + 1 for n, k in zip(image.shape[1:], weight.shape[2:], strict=True)]
    inputs = [_bordered(image.moveaxis(0, -1)), weight.moveaxis((1, 0), (2, 3)), bias]
    nodes = [each.node() for each in inputs if each]
    return image.record({"conv": stride}, nodes, (*size, weight.shape[0])).moveaxis(-1, 0)[None]


def _bordered(image: Value) -> Value:
    """The same image. An even border of zeros becomes the engine's, which needs no list."""
    border = int(np.argmax(image.addresses.any((1, 2))))
    inner = image[border:-border, border:-border]
    if border and inner.addresses.size and inner.addresses.sum() == image.addresses.sum():
        return image.record({"pad": border}, [inner.node()], image.shape)
    return image


def _padded(x: Value, before: NDArray[Any], after: NDArray[Any], fill: float) -> Value:
    """A negative length crops."""
    lengths = np.array([(0, 0), (0, 0), *zip(before, after, strict=True)])
    x = x.move(np.pad, lengths.clip(min=0), constant_values=x.lift(fill).addresses)
    return x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in lengths)]


def _windows(x: Value, kernel: NDArray[Any], step: NDArray[Any], gap: NDArray[Any]) -> Value:
    """`[images, channels, *positions, *kernel]`"""
    windows = x.move(sliding_window_view, gap * (kernel - 1) + 1, range(2, x.ndim))
    return windows[_every([*step, *gap])]


def _spread(x: Value, step: NDArray[Any]) -> Value:
    """Puts zeros between the pixels."""
    addresses = np.zeros((*x.shape[:2], *((np.array(x.shape[2:]) - 1) * step + 1)), np.int64)
    addresses[_every(step)] = x.addresses
    return Value(x.graph, addresses)


def _every(steps: Iterable[int]) -> Any:
    """An index that strides over the last axes."""
    return (..., *(slice(None, None, step) for step in steps))


def _turned(weight: Value, groups: int) -> Value:
    """A transposed convolution's weight, as a plain one's."""
    kernel = weight.shape[2:]
    swapped = weight.reshape(groups, -1, *weight.shape[1:]).moveaxis(2, 1)
    return swapped.reshape(-1, swapped.shape[2], *kernel).move(np.flip, range(2, weight.ndim))

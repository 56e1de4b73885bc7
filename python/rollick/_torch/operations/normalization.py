"""Normalisation of each row by itself, or by fixed statistics"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rollick._torch.operations.reductions import norm
from rollick._torch.operations.table import entry
from rollick._torch.value import Value

ENGINE_EPSILON = 1e-5


@entry("native_layer_norm")
def layer_norm(
    x: Value, shape: Sequence[int], gain: Value | None, bias: Value | None, eps: float
) -> Value:
    return _affine(
        _standardize(x.reshape(-1, math.prod(shape)), eps).reshape(-1, *shape), gain, bias
    )


@entry("native_group_norm")
def group_norm(
    x: Value,
    gain: Value | None,
    bias: Value | None,
    images: int,
    channels: int,
    pixels: int,
    groups: int,
    eps: float,
) -> Value:
    x = _standardize(x.reshape(images * groups, -1), eps).reshape(images, channels, pixels)
    return _affine(x.mT, gain, bias).mT


@entry("native_batch_norm")
def batch_norm(
    x: Value,
    gain: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    is_training: bool,
    momentum: float,
    eps: float,
) -> Value:
    """`InstanceNorm` comes here as training. A `BatchNorm` in training is refused earlier."""
    if is_training:
        by_channel = x.moveaxis(1, 0)
        x = _standardize(by_channel.reshape(x.shape[1], -1), eps).reshape(*by_channel.shape)
        return _affine(x.moveaxis(0, -1), gain, bias).moveaxis(-1, 1)

    scale = (gain or 1) / (variance + eps).sqrt()
    return _affine(x.moveaxis(1, -1) - mean, scale, bias).moveaxis(-1, 1)


@entry("_weight_norm_interface")
def weight_norm(direction: Value, length: Value, dim: int = 0) -> Value:
    others = [axis for axis in range(direction.ndim) if axis != dim]
    return direction * (length / norm(direction, 2, others))


def _standardize(rows: Value, eps: float) -> Value:
    """Scaling the input has the effect of another epsilon."""
    rows, restore = (rows * math.sqrt(ENGINE_EPSILON / max(eps, 1e-20))).sorted_rows()
    columns = np.argsort(rows.addresses[0], kind="stable")
    result = rows.record("standardize", [rows[:, columns].node()], rows.shape)
    return result[restore][:, np.argsort(columns)]


def _affine(x: Value, gain: Value | None, bias: Value | None) -> Value:
    return x * (gain or 1) + (bias or 0)

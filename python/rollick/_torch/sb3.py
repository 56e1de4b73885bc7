"""Stable-Baselines3's feature extractors and activations, made as it makes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from torch import nn


def extractor(
    make: Callable[..., nn.Module],
    keywords: Mapping[str, Any],
    is_orthogonal: bool,
    space: spaces.Space[Any],
) -> nn.Module:
    """It gets images divided by 255, with their channels first."""
    module = make(_transposed_space(space), **keywords)
    module.register_forward_pre_hook(lambda _, inputs: (_prepared(inputs[0], space),))

    for layer in module.modules() if is_orthogonal else ():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.requires_grad:
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return module


def activation(make: Callable[[], nn.Module], space: spaces.Space[Any]) -> nn.Module:
    return make()


def _is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) != 3:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def _has_channels_last(space: spaces.Space[Any]) -> bool:
    return _is_image(space) and bool(np.argmin(space.shape or ()))


def _transposed_space(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _transposed_space(part)) for key, part in space.items()])
    if _has_channels_last(space):
        return spaces.Box(0, 255, np.roll(space.shape or (), 1).tolist(), np.uint8)
    return space


def _prepared(x: Any, space: spaces.Space[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _prepared(x[key], part) for key, part in space.items()}
    x = x / 255 if _is_image(space) else x
    return x.permute(0, 3, 1, 2) if _has_channels_last(space) else x
